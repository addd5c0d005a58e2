DELETE FROM webhooks_delivery WHERE day = %(day)s AND event_id IN (SELECT id FROM given)
RETURNING CAST(id AS text)
