-- A retry that is not yet due stays where it is, and so keeps its place if the stop is short. A
-- LIMIT cannot vary by row here, so each stretch is as long as the longest.
UPDATE webhooks_delivery
SET priority = covered.priority, stamp = NULL
FROM (
    SELECT found.id, stop.priority
    FROM given
    CROSS JOIN webhooks_stop AS stop
            ON stop.priority = given.stop_priority AND stop.lifted_at IS NULL
    CROSS JOIN webhooks_delivery AS found ON found.id IN (
        SELECT id FROM webhooks_delivery
        WHERE endpoint_id = given.endpoint_id AND priority = given.priority
          AND due_at <= %(now)s AND (due_at, id) >= (given.due_at, given.id)
        ORDER BY due_at, id LIMIT (SELECT max(count) FROM given)
    )
    CROSS JOIN webhooks_event AS event ON event.id = found.event_id
    WHERE coalesce(stop.type = event.type, true)
      AND coalesce(stop.merchant_id = event.merchant_id, true)
) AS covered
WHERE webhooks_delivery.id = covered.id
