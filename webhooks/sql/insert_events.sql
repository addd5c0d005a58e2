INSERT INTO webhooks_event (
    id, merchant_id, type, version, accepted_at, idempotency_key, subject, payment_id, order_id,
    test, fanout, body, exclusions
)
SELECT id, merchant_id, type, version, accepted_at, idempotency_key, subject, payment_id, order_id,
       test, fanout, body, exclusions
FROM given
WHERE true -- SQLite needs a WHERE before ON CONFLICT.
ON CONFLICT (merchant_id, type, idempotency_key) WHERE idempotency_key IS NOT NULL DO NOTHING
RETURNING id
