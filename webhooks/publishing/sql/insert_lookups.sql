INSERT INTO webhooks_lookup (event_id, merchant_id, field, value, day)
SELECT event_id, merchant_id, field, value, %(day)s FROM given
