-- It blocks those that are not blocked, or unblocks those that are.
UPDATE webhooks_delivery
SET priority = %(priority)s, stamp = %(stamp)s
FROM given
WHERE webhooks_delivery.id = given.id AND status = 'PENDING'
  AND (priority = 3) <> (%(priority)s = 3)
