-- The earliest due time of each endpoint and priority. It hops through the index from one queue to
-- the next, so its cost depends on neither the backlog's size nor the number of idle endpoints.
WITH RECURSIVE head AS (
    (SELECT endpoint_id, priority, due_at, claimed_until FROM webhooks_delivery
     WHERE status = 'PENDING' AND due_at IS NOT NULL
     ORDER BY endpoint_id, priority, due_at LIMIT 1)
    UNION ALL
    SELECT next.* FROM head CROSS JOIN LATERAL (
        SELECT endpoint_id, priority, due_at, claimed_until FROM webhooks_delivery
        WHERE status = 'PENDING' AND due_at IS NOT NULL
          AND (endpoint_id, priority) > (head.endpoint_id, head.priority)
        ORDER BY endpoint_id, priority, due_at LIMIT 1
    ) AS next
)
SELECT CAST(endpoint_id AS text), priority,
       CASE WHEN claimed_until > %(now)s THEN coalesce(
           (SELECT due_at FROM webhooks_delivery
            WHERE status = 'PENDING' AND due_at IS NOT NULL
              AND endpoint_id = head.endpoint_id AND priority = head.priority
              AND (claimed_until IS NULL OR claimed_until <= %(now)s)
            ORDER BY due_at LIMIT 1),
           -- All of it is in flight.
           claimed_until
       ) ELSE due_at END
FROM head
