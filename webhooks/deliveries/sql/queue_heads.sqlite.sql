-- It hops through the index from one queue to the next, so its cost depends on neither the
-- backlog's size nor the number of idle endpoints.
WITH RECURSIVE head AS (
    SELECT id, endpoint_id, priority, due_at, day, stamp FROM webhooks_delivery
    WHERE id = (SELECT id FROM webhooks_delivery
                WHERE due_at IS NOT NULL
                ORDER BY endpoint_id, priority, due_at, id LIMIT 1)
    UNION ALL
    SELECT next.id, next.endpoint_id, next.priority, next.due_at, next.day, next.stamp
    FROM head CROSS JOIN webhooks_delivery AS next ON next.id = coalesce(
        (SELECT id FROM webhooks_delivery
         WHERE due_at IS NOT NULL AND endpoint_id = head.endpoint_id AND priority > head.priority
         ORDER BY priority, due_at, id LIMIT 1),
        (SELECT id FROM webhooks_delivery
         WHERE due_at IS NOT NULL AND endpoint_id > head.endpoint_id
         ORDER BY endpoint_id, priority, due_at, id LIMIT 1)
    )
)
SELECT * FROM head
WHERE instr(%(prefixes)s, substr(endpoint_id, 1, 2)) > 0
