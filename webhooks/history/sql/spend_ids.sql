INSERT INTO webhooks_spentid (id, pruned_at)
SELECT id, %(now)s FROM given
WHERE idempotency_key IS NOT NULL
ON CONFLICT (id) DO UPDATE SET pruned_at = excluded.pruned_at
