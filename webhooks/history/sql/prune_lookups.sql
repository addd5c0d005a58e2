DELETE FROM webhooks_lookup WHERE day = %(day)s AND event_id IN (SELECT id FROM given)
