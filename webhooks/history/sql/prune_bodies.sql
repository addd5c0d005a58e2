DELETE FROM webhooks_eventbody WHERE event_id IN (SELECT id FROM given)
