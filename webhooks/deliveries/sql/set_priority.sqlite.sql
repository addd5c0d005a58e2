UPDATE webhooks_delivery
SET priority = %(priority)s, claim = NULL, claimed_until = NULL
FROM given
WHERE status = 'PENDING' AND webhooks_delivery.id = given.id
RETURNING CAST(endpoint_id AS text), due_at
