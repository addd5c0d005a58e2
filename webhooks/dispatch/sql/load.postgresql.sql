SELECT CAST(given.id AS text), delivery.trigger, delivery.created_at, delivery.attempt_count,
       delivery.order_key, CAST(delivery.event_id AS text), delivery.version, event.type,
       event.merchant_id, event.traceparent, event.external_id, stop.priority,
       body.size, CASE WHEN body.size < %(below)s AND stop.priority IS NULL THEN body.body END,
       endpoint.revision,
       (SELECT paused_since IS NOT NULL FROM webhooks_endpointstate
        WHERE endpoint_id = delivery.endpoint_id),
       kind.deprecated_at, kind.sunset_at, endpoint.children,
       CASE WHEN endpoint.children AND event.merchant_id <> endpoint.merchant_id THEN (
           SELECT deleted_at IS NOT NULL
               OR endpoint.merchant_id NOT IN (coalesce(parent_id, ''), '/platform')
           FROM merchants_merchant WHERE id = event.merchant_id
       ) ELSE false END
FROM given
CROSS JOIN LATERAL (
    SELECT * FROM webhooks_delivery_queue WHERE id BETWEEN given.id AND given.id ORDER BY id LIMIT 1
) AS delivery
LEFT JOIN LATERAL (
    SELECT revision, children, merchant_id FROM webhooks_endpoint
    WHERE id = delivery.endpoint_id AND status = 'ACTIVE' LIMIT 1
) AS endpoint ON true
LEFT JOIN LATERAL (
    SELECT type, merchant_id, version, size, body, traceparent, external_id FROM webhooks_event
    WHERE day = %(day)s AND id = delivery.event_id LIMIT 1
) AS event ON true
LEFT JOIN LATERAL (
    SELECT coalesce(event.size, length(event.body)) AS size, event.body
    WHERE event.version = delivery.version
    UNION ALL
    SELECT coalesce(size, length(body)), body FROM webhooks_eventbody
    WHERE event.version <> delivery.version
      AND day = %(day)s AND event_id = delivery.event_id AND version = delivery.version
) AS body ON true
LEFT JOIN LATERAL (
    SELECT deprecated_at, sunset_at FROM webhooks_eventtype
    WHERE name = event.type AND version = delivery.version LIMIT 1
) AS kind ON true
LEFT JOIN LATERAL (
    SELECT priority FROM webhooks_stop
    WHERE lifted_at IS NULL
      AND coalesce(type = event.type, true) AND coalesce(merchant_id = event.merchant_id, true)
    ORDER BY priority LIMIT 1
) AS stop ON true
WHERE delivery.status = 'PENDING' AND delivery.day = %(day)s
