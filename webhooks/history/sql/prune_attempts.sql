DELETE FROM webhooks_attempt WHERE day = %(day)s AND delivery_id IN (SELECT id FROM given)
