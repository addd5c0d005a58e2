SELECT given.id, event.id, event.fanout, event.subject, event.version, event.body
FROM given
JOIN webhooks_event AS event
  ON event.merchant_id = given.merchant_id
 AND event.type = given.type
 AND event.idempotency_key = given.idempotency_key
