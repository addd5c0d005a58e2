INSERT INTO webhooks_eventbody (event_id, version, body, size, day)
SELECT event_id, version, body, size, %(day)s FROM given
