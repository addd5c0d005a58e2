DELETE FROM webhooks_miss WHERE day = %(day)s AND event_id IN (SELECT id FROM given)
