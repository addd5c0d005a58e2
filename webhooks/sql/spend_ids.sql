INSERT INTO webhooks_spentid (id, pruned_at)
SELECT id, %(now)s FROM given
WHERE keyed
ON CONFLICT (id) DO UPDATE SET pruned_at = excluded.pruned_at
