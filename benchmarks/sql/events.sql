INSERT INTO webhooks_event (id, merchant_id, type, version, accepted_at, day, idempotency_key,
                            subject, payment_id, order_id, fanout, body, size)
SELECT event_id, merchant_id, type, 1, at, day, left(md5('payment' || n), 24),
       CASE WHEN luck > 80 THEN 'customer-' || n %% 1000 END,
       'pay_' || left(md5('payment' || n), 24), 'ord_' || lpad(n::text, 12, '0'), 1, %(body)s, 1024
FROM numbered
