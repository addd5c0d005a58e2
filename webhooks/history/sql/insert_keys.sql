INSERT INTO webhooks_eventkey (id, used_on)
SELECT id, %(today)s FROM given
WHERE true  -- SQLite would otherwise read ON as the start of a join.
ON CONFLICT DO NOTHING
RETURNING id
