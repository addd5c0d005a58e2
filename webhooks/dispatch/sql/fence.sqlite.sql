SELECT (SELECT sum(revision) FROM webhooks_eventtype) FROM webhooks_lease WHERE token = %(token)s
