-- This is not an UPDATE, because one that moves a row to another partition makes every statement
-- fail that was about to lock the row. They simply pass over a deleted one.
, old AS (
    DELETE FROM webhooks_delivery_queue AS delivery
    USING given CROSS JOIN LATERAL (
        SELECT ctid FROM webhooks_delivery_queue WHERE id BETWEEN given.id AND given.id
        ORDER BY id LIMIT 1 FOR UPDATE
    ) AS found
    WHERE delivery.ctid = found.ctid
      AND (delivery.attempt_count = given.attempt_count OR given.status = 'DELIVERED')
    RETURNING delivery.id, event_id, endpoint_id, version, "trigger", created_at, unfiltered_type,
        order_key, position, day,
        coalesce(given.status, delivery.status), coalesce(given.priority, delivery.priority),
        CASE WHEN given.status IS NULL THEN delivery.due_at ELSE given.due_at END,
        CASE WHEN given.status IS NULL THEN delivery.stamp
             WHEN given.due_at IS NOT NULL THEN %(stamp)s END,
        given.settled_at, given.reason,
        CASE WHEN delivery.attempt_count = 0 THEN given.first_success END,
        delivery.attempt_count + given.recorded, failures + given.used_up,
        coalesce(delivery.first_attempt_at, given.first_attempt_at)
)
INSERT INTO webhooks_delivery (
    id, event_id, endpoint_id, version, "trigger", created_at, unfiltered_type,
    order_key, position, day,
    status, priority,
    due_at,
    stamp,
    settled_at, reason,
    first_success,
    attempt_count, failures,
    first_attempt_at
)
SELECT * FROM old
RETURNING CAST(id AS text), attempt_count, day, status
