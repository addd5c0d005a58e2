-- Of each of these queues, its newest untried delivery and its oldest. One that has to wait for an
-- earlier event is no candidate.
, candidate AS NOT MATERIALIZED (
    SELECT id, endpoint_id, priority, due_at, attempt_count FROM webhooks_delivery AS own
    WHERE status = 'PENDING' AND due_at <= %(now)s
      AND (order_key IS NULL OR id = (
          SELECT id FROM webhooks_delivery
          WHERE status IN ('PENDING', 'HELD') AND settled_at IS NULL
            AND endpoint_id = own.endpoint_id AND order_key = own.order_key
          ORDER BY position, id LIMIT 1
      ))
)
SELECT (SELECT CAST(id AS text) FROM candidate
        WHERE given.priority <> 1 AND attempt_count = 0
          AND endpoint_id = given.endpoint_id AND priority = given.priority
        ORDER BY due_at DESC, candidate.id DESC LIMIT 1),
       (SELECT CAST(id AS text) FROM candidate
        WHERE endpoint_id = given.endpoint_id AND priority = given.priority
        ORDER BY due_at, candidate.id LIMIT 1)
FROM given
