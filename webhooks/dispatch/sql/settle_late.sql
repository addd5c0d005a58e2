-- A 2xx counts even if its delivery has meanwhile been given up or cancelled.
UPDATE webhooks_delivery
SET status = 'DELIVERED',
    settled_at = given.settled_at,
    reason = NULL,
    first_success = CASE WHEN attempt_count = 0 THEN given.first_success END,
    attempt_count = attempt_count + 1,
    first_attempt_at = coalesce(webhooks_delivery.first_attempt_at, given.first_attempt_at)
FROM given
WHERE webhooks_delivery.id = given.id AND webhooks_delivery.status IN ('DEAD', 'CANCELLED')
RETURNING CAST(webhooks_delivery.id AS text), attempt_count, day
