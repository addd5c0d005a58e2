-- A failure counts only under the claim that it was sent with. A late 2xx always does.
UPDATE webhooks_delivery
SET status = given.status,
    priority = given.priority,
    due_at = given.due_at,
    settled_at = given.settled_at,
    reason = given.reason,
    first_success = CASE WHEN attempt_count = 0 THEN given.first_success END,
    claim = NULL,
    claimed_until = NULL,
    attempt_count = attempt_count + given.recorded,
    failures = failures + given.used_up,
    first_attempt_at = coalesce(webhooks_delivery.first_attempt_at, given.first_attempt_at)
FROM given
WHERE webhooks_delivery.id = given.id
  AND webhooks_delivery.status IN ('PENDING', 'HELD')
  AND (claim = given.token OR given.status = 'DELIVERED')
RETURNING CAST(webhooks_delivery.id AS text), attempt_count, day
