INSERT INTO webhooks_event (
    id, merchant_id, type, version, accepted_at, idempotency_key, subject, payment_id, order_id,
    test, fanout, body, exclusions
)
SELECT id, merchant_id, type, version, accepted_at, idempotency_key, subject, payment_id, order_id,
       test, fanout, body, exclusions
FROM given
-- Not NOT EXISTS, for which the planner may read the whole table.
WHERE (SELECT 1 FROM webhooks_spentid AS spent WHERE spent.id = given.id) IS NULL
-- A repeat can conflict on its id as well as on its key.
ON CONFLICT DO NOTHING
RETURNING id
