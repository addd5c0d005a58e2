-- It hops through the index from one endpoint to the next, so its cost depends on neither the
-- backlog's size nor the number of idle endpoints.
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
SELECT head.id, head.endpoint_id, head.priority, head.due_at, head.day, head.stamp
FROM queue CROSS JOIN priorities
CROSS JOIN webhooks_delivery AS head ON head.id = (
    SELECT id FROM webhooks_delivery
    WHERE due_at IS NOT NULL AND endpoint_id = queue.endpoint_id AND priority = priorities.priority
    ORDER BY due_at, id LIMIT 1
)
WHERE instr(%(prefixes)s, substr(queue.endpoint_id, 1, 2)) > 0
