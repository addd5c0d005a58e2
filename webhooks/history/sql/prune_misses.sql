DELETE FROM webhooks_miss WHERE event_id IN (SELECT id FROM given)
