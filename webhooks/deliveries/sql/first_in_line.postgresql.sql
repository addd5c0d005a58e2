SELECT CAST(first.id AS text), first.priority
FROM given
CROSS JOIN LATERAL (
    SELECT id, priority FROM webhooks_delivery
    WHERE status IN ('PENDING', 'HELD') AND settled_at IS NULL
      AND endpoint_id = given.endpoint_id AND order_key = given.order_key
    ORDER BY position, id LIMIT 1
) AS first
