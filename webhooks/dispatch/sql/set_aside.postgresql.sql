-- A retry that is not yet due stays where it is, and so keeps its place if the stop is short.
UPDATE webhooks_delivery_queue AS delivery
SET priority = given.stop_priority, stamp = NULL
FROM given
CROSS JOIN LATERAL (
    SELECT type, merchant_id FROM webhooks_stop
    WHERE priority = given.stop_priority AND lifted_at IS NULL LIMIT 1
) AS stop
CROSS JOIN LATERAL (
    SELECT ctid, day, event_id FROM webhooks_delivery_queue
    WHERE endpoint_id = given.endpoint_id AND priority = given.priority
      AND due_at <= %(now)s AND (due_at, id) >= (given.due_at, given.id)
    ORDER BY due_at, id LIMIT given.count FOR NO KEY UPDATE SKIP LOCKED
) AS found
CROSS JOIN LATERAL (
    SELECT type, merchant_id FROM webhooks_event
    WHERE day = found.day AND id = found.event_id LIMIT 1
) AS event
WHERE delivery.ctid = found.ctid
  AND coalesce(stop.type = event.type, true) AND coalesce(stop.merchant_id = event.merchant_id, true)
