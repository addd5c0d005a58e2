-- The day is a parameter, so that the planner reads only that day's partitions.
SELECT given.place, event.type, chosen.size,
       CASE WHEN chosen.size < %(below)s THEN chosen.body END
FROM given
JOIN webhooks_event AS event ON event.day = %(day)s AND event.id = given.event_id
CROSS JOIN LATERAL (
    SELECT coalesce(event.size, length(event.body)) AS size, event.body
    WHERE event.version = given.version
    UNION ALL
    SELECT coalesce(size, length(body)), body FROM webhooks_eventbody
    WHERE event.version <> given.version
      AND day = %(day)s AND event_id = given.event_id AND version = given.version
) AS chosen
