-- A failure counts only under the claim that it was sent with. A late 2xx always does.
UPDATE webhooks_delivery
SET status = given.status,
    due_at = given.due_at,
    settled_at = given.settled_at,
    reason = given.reason,
    claim = NULL,
    claimed_until = NULL,
    attempt_count = attempt_count + given.recorded,
    failures = failures + given.used_up,
    first_attempt_at = coalesce(webhooks_delivery.first_attempt_at, given.first_attempt_at)
FROM given
WHERE webhooks_delivery.id = given.id
  AND (claim = given.token
       OR (given.status = 'DELIVERED' AND webhooks_delivery.status <> 'DELIVERED'))
RETURNING CAST(webhooks_delivery.id AS text), attempt_count
