SELECT first.id, first.priority
FROM given
CROSS JOIN webhooks_delivery AS first ON first.id = (
    SELECT id FROM webhooks_delivery
    WHERE settled_at IS NULL AND endpoint_id = given.endpoint_id AND order_key = given.order_key
    ORDER BY position, id LIMIT 1
)
