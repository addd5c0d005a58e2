SELECT place, type, size, CASE WHEN size < %(below)s THEN body END, traceparent
FROM (
    SELECT given.place, event.type, event.traceparent, coalesce(later.body, event.body) AS body,
           coalesce(later.size, length(later.body), event.size, length(event.body)) AS size
    FROM given
    CROSS JOIN webhooks_event AS event ON event.id = replace(given.event_id, '-', '')
    LEFT JOIN webhooks_eventbody AS later
           ON later.event_id = event.id AND later.version = given.version
)
