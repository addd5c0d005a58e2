UPDATE webhooks_delivery
SET priority = 0
FROM given
WHERE status = 'PENDING' AND due_at IS NOT NULL AND priority = 3 AND endpoint_id = given.id
  AND NOT (SELECT ordered FROM webhooks_endpoint WHERE id = given.id)
RETURNING CAST(endpoint_id AS text), due_at
