-- It blocks those that are not blocked, or unblocks those that are.
UPDATE webhooks_delivery_queue AS delivery
SET priority = %(priority)s, stamp = %(stamp)s
FROM given CROSS JOIN LATERAL (
    SELECT ctid, status, priority FROM webhooks_delivery_queue
    WHERE id BETWEEN given.id AND given.id ORDER BY id LIMIT 1
) AS found
WHERE delivery.ctid = found.ctid AND found.status = 'PENDING'
  AND (found.priority = 3) <> (%(priority)s = 3)
