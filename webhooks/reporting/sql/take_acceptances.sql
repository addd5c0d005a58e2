DELETE FROM webhooks_acceptance
WHERE id IN (SELECT id FROM webhooks_acceptance ORDER BY id LIMIT %(step)s)
RETURNING count
