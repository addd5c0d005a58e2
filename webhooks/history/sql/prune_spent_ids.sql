DELETE FROM webhooks_spentid
WHERE id IN (
    SELECT id FROM webhooks_spentid WHERE pruned_at < %(before)s ORDER BY pruned_at LIMIT %(limit)s
)
