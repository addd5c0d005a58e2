-- The day is a parameter, so that the planner reads only that day's partitions. A new day's has
-- no statistics, and with a plain join the planner would read all of it.
SELECT given.place, event.type, chosen.size,
       CASE WHEN chosen.size < %(below)s THEN chosen.body END, event.traceparent
FROM given
CROSS JOIN LATERAL (
    SELECT type, version, size, body, traceparent FROM webhooks_event
    WHERE day = %(day)s AND id = given.event_id LIMIT 1
) AS event
CROSS JOIN LATERAL (
    SELECT coalesce(event.size, length(event.body)) AS size, event.body
    WHERE event.version = given.version
    UNION ALL
    SELECT coalesce(size, length(body)), body FROM webhooks_eventbody
    WHERE event.version <> given.version
      AND day = %(day)s AND event_id = given.event_id AND version = given.version
) AS chosen
