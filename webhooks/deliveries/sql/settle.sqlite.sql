UPDATE webhooks_delivery AS delivery
SET status = coalesce(given.status, delivery.status),
    priority = coalesce(given.priority, delivery.priority),
    due_at = CASE WHEN given.status IS NULL THEN delivery.due_at ELSE given.due_at END,
    stamp = CASE WHEN given.status IS NULL THEN delivery.stamp
                 WHEN given.due_at IS NOT NULL THEN %(stamp)s END,
    settled_at = given.settled_at,
    reason = given.reason,
    first_success = CASE WHEN delivery.attempt_count = 0 THEN given.first_success END,
    attempt_count = delivery.attempt_count + given.recorded,
    failures = failures + given.used_up,
    first_attempt_at = coalesce(delivery.first_attempt_at, given.first_attempt_at)
FROM given
WHERE delivery.id = given.id AND delivery.status IN ('PENDING', 'HELD')
  AND (delivery.attempt_count = given.attempt_count OR given.status = 'DELIVERED')
RETURNING id, attempt_count, day, status
