DELETE FROM webhooks_attempt WHERE delivery_id IN (SELECT id FROM given)
