INSERT INTO webhooks_event (
    id, merchant_id, type, version, accepted_at, idempotency_key, subject, payment_id, order_id,
    external_id, test, fanout, body, size, exclusions, traceparent, parent_id, day
)
SELECT id, merchant_id, type, version, accepted_at, idempotency_key, subject, payment_id, order_id,
       external_id, test, fanout, body, size, exclusions, traceparent, parent_id, %(day)s
FROM given
