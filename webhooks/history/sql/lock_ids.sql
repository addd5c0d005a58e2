-- Events have no unique index across the days, so this row's lock is what keeps an id unique.
INSERT INTO webhooks_eventkey (id, used_on)
SELECT id, %(today)s FROM given
WHERE true  -- SQLite would otherwise read ON as the start of a join.
ON CONFLICT (id) DO UPDATE SET used_on = excluded.used_on
