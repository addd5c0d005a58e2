INSERT INTO webhooks_eventbody (event_id, version, body)
SELECT event_id, version, body FROM given
