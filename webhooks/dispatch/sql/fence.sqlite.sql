SELECT 1 FROM webhooks_lease WHERE token = %(token)s
