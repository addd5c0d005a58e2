-- Each queue's earliest due time. It hops through the index from one endpoint to the next, so
-- its cost depends on neither the backlog's size nor the number of idle endpoints.
WITH RECURSIVE queue (endpoint_id) AS (
    SELECT (SELECT endpoint_id FROM webhooks_delivery
            WHERE due_at IS NOT NULL
            ORDER BY endpoint_id, due_at LIMIT 1)
    UNION ALL
    SELECT (SELECT endpoint_id FROM webhooks_delivery
            WHERE due_at IS NOT NULL AND endpoint_id > queue.endpoint_id
            ORDER BY endpoint_id, due_at LIMIT 1)
    FROM queue
    WHERE queue.endpoint_id IS NOT NULL
)
SELECT CAST(endpoint_id AS text),
       coalesce(
           (SELECT due_at FROM webhooks_delivery
            WHERE due_at IS NOT NULL AND endpoint_id = queue.endpoint_id
              AND (claimed_until IS NULL OR claimed_until <= %(now)s)
            ORDER BY due_at LIMIT 1),
           -- All of it is in flight.
           (SELECT claimed_until FROM webhooks_delivery
            WHERE due_at IS NOT NULL AND endpoint_id = queue.endpoint_id
            ORDER BY due_at LIMIT 1)
       )
FROM queue
WHERE endpoint_id IS NOT NULL
