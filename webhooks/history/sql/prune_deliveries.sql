DELETE FROM webhooks_delivery WHERE event_id IN (SELECT id FROM given)
RETURNING CAST(id AS text)
