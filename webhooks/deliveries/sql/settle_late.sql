-- These deliveries were given up or cancelled while they were being sent. A 2xx still delivers one.
-- A failure only counts as an attempt.
UPDATE webhooks_delivery
SET status = CASE WHEN given.status = 'DELIVERED' THEN given.status ELSE webhooks_delivery.status END,
    settled_at = CASE WHEN given.status = 'DELIVERED' THEN given.settled_at
                      ELSE webhooks_delivery.settled_at END,
    reason = CASE WHEN given.status = 'DELIVERED' THEN NULL ELSE webhooks_delivery.reason END,
    attempt_count = webhooks_delivery.attempt_count + 1,
    first_attempt_at = coalesce(webhooks_delivery.first_attempt_at, given.first_attempt_at)
FROM given
WHERE webhooks_delivery.id = given.id AND webhooks_delivery.status IN ('DEAD', 'CANCELLED')
  AND (webhooks_delivery.attempt_count = given.attempt_count OR given.status = 'DELIVERED')
RETURNING CAST(webhooks_delivery.id AS text), webhooks_delivery.attempt_count, day,
          webhooks_delivery.status
