DELETE FROM webhooks_eventbody WHERE day = %(day)s AND event_id IN (SELECT id FROM given)
