, own AS (
    SELECT delivery.*, event.type, event.merchant_id, event.traceparent, event.external_id,
           (SELECT min(priority) FROM webhooks_stop
            WHERE lifted_at IS NULL AND coalesce(type = event.type, true)
              AND coalesce(merchant_id = event.merchant_id, true)) AS stop_priority,
           iif(event.version = delivery.version, event.body, later.body) AS body,
           iif(event.version = delivery.version, event.size, later.size) AS size
    FROM given
    CROSS JOIN webhooks_delivery AS delivery ON delivery.id = given.id
    LEFT JOIN webhooks_event AS event ON event.id = delivery.event_id
    LEFT JOIN webhooks_eventbody AS later
           ON later.event_id = event.id AND later.version = delivery.version
    WHERE delivery.status = 'PENDING' AND delivery.day = %(day)s
)
SELECT own.id, "trigger", own.created_at, attempt_count, order_key,
       printf('%%s-%%s-%%s-%%s-%%s', substr(event_id, 1, 8), substr(event_id, 9, 4),
              substr(event_id, 13, 4), substr(event_id, 17, 4), substr(event_id, 21)),
       own.version, type, own.merchant_id, traceparent, external_id, stop_priority,
       coalesce(size, length(body)),
       CASE WHEN coalesce(size, length(body)) < %(below)s AND stop_priority IS NULL THEN body END,
       endpoint.revision,
       (SELECT paused_since IS NOT NULL FROM webhooks_endpointstate
        WHERE endpoint_id = own.endpoint_id),
       kind.deprecated_at, kind.sunset_at, endpoint.children,
       CASE WHEN endpoint.children AND own.merchant_id <> endpoint.merchant_id THEN (
           SELECT deleted_at IS NOT NULL
               OR endpoint.merchant_id NOT IN (coalesce(parent_id, ''), '/platform')
           FROM merchants_merchant WHERE id = own.merchant_id
       ) ELSE false END
FROM own
LEFT JOIN webhooks_endpoint AS endpoint
       ON endpoint.id = own.endpoint_id AND endpoint.status = 'ACTIVE'
LEFT JOIN webhooks_eventtype AS kind ON kind.name = own.type AND kind.version = own.version
