INSERT INTO webhooks_eventkey (id, event_id, used_on)
SELECT id, event_id, %(today)s FROM given
WHERE true  -- SQLite would otherwise read ON as the start of a join.
ON CONFLICT DO NOTHING
RETURNING id, event_id
