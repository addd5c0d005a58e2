-- The earliest due time of each endpoint and priority. It hops through the index from one endpoint
-- to the next, so its cost depends on neither the backlog's size nor the number of idle endpoints.
WITH RECURSIVE queue (endpoint_id) AS (
    SELECT (SELECT endpoint_id FROM webhooks_delivery
            WHERE due_at IS NOT NULL
            ORDER BY endpoint_id, priority LIMIT 1)
    UNION ALL
    SELECT (SELECT endpoint_id FROM webhooks_delivery
            WHERE due_at IS NOT NULL AND endpoint_id > queue.endpoint_id
            ORDER BY endpoint_id, priority LIMIT 1)
    FROM queue
    WHERE queue.endpoint_id IS NOT NULL
), priorities (priority) AS (VALUES (0), (1), (2), (3))
SELECT * FROM (
    SELECT endpoint_id, priority, coalesce(
        (SELECT due_at FROM webhooks_delivery
         WHERE due_at IS NOT NULL
           AND endpoint_id = queue.endpoint_id AND priority = priorities.priority
           AND (claimed_until IS NULL OR claimed_until <= %(now)s)
         ORDER BY due_at LIMIT 1),
        -- All of it is in flight.
        (SELECT claimed_until FROM webhooks_delivery
         WHERE due_at IS NOT NULL
           AND endpoint_id = queue.endpoint_id AND priority = priorities.priority
         ORDER BY due_at LIMIT 1)
    ) AS due_at
    FROM queue, priorities
    WHERE endpoint_id IS NOT NULL
)
WHERE due_at IS NOT NULL
