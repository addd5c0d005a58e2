-- A failure counts only under the claim that it was sent with. A late 2xx always does.
-- This is not an UPDATE, because one that moves a row to another partition makes every statement
-- fail that was about to lock the row. They simply pass over a deleted one.
-- Asking for a range in order leaves the planner only the primary key. Given `=`, it may read
-- the whole of another index that ends in the id, once for each row.
, old AS (
    DELETE FROM webhooks_delivery_queue AS delivery
    USING given CROSS JOIN LATERAL (
        SELECT ctid FROM webhooks_delivery_queue WHERE id BETWEEN given.id AND given.id
        ORDER BY id LIMIT 1 FOR UPDATE
    ) AS found
    WHERE delivery.ctid = found.ctid AND (claim = given.token OR given.status = 'DELIVERED')
    RETURNING delivery.id, event_id, endpoint_id, version, "trigger", created_at, unfiltered_type,
        order_key, position, day, given.status, given.priority, given.due_at, given.settled_at,
        given.reason, CASE WHEN attempt_count = 0 THEN given.first_success END,
        attempt_count + given.recorded, failures + given.used_up,
        coalesce(delivery.first_attempt_at, given.first_attempt_at)
)
INSERT INTO webhooks_delivery (
    id, event_id, endpoint_id, version, "trigger", created_at, unfiltered_type,
    order_key, position, day, status, priority, due_at, settled_at,
    reason, first_success,
    attempt_count, failures,
    first_attempt_at
)
SELECT * FROM old
RETURNING CAST(id AS text), attempt_count, day
