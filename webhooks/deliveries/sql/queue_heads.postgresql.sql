-- It hops through the index from one queue to the next, so its cost depends on neither the
-- backlog's size nor the number of idle endpoints.
WITH RECURSIVE head AS (
    (SELECT id, endpoint_id, priority, due_at, day, stamp FROM webhooks_delivery_queue
     WHERE due_at IS NOT NULL
     ORDER BY endpoint_id, priority, due_at, id LIMIT 1)
    UNION ALL
    SELECT next.* FROM head CROSS JOIN LATERAL (
        SELECT id, endpoint_id, priority, due_at, day, stamp FROM webhooks_delivery_queue
        WHERE due_at IS NOT NULL AND (endpoint_id, priority) > (head.endpoint_id, head.priority)
        ORDER BY endpoint_id, priority, due_at, id LIMIT 1
    ) AS next
)
SELECT CAST(id AS text), CAST(endpoint_id AS text), priority, due_at, day, stamp
FROM head
WHERE strpos(%(prefixes)s, left(CAST(endpoint_id AS text), 2)) > 0
