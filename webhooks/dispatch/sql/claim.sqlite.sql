-- From each endpoint's queue take its allowance: fresh deliveries, then the oldest. A probe takes
-- the newest that has not been tried, if there is one. A LIMIT cannot vary by row here, so this
-- reads the largest allowance from each and ranks them.
UPDATE webhooks_delivery
SET claimed_until = %(expires_at)s, claim = %(token)s
WHERE id IN (
    SELECT id FROM (
        SELECT due.id, given.allowance, row_number() OVER (
            PARTITION BY due.endpoint_id
            ORDER BY CASE WHEN given.probe AND due.attempt_count = 0 THEN due.due_at || due.id END DESC,
                     due.due_at <= given.fresh_since, due.due_at, due.id
        ) AS place
        FROM given
        CROSS JOIN webhooks_delivery AS due ON due.id IN (
            SELECT * FROM (
                SELECT id FROM webhooks_delivery
                WHERE given.probe AND endpoint_id = given.endpoint_id AND attempt_count = 0
                  AND due_at <= %(now)s AND coalesce(claimed_until, due_at) <= %(now)s
                ORDER BY due_at DESC, id DESC LIMIT 1
            )
            UNION ALL
            SELECT * FROM (
                SELECT id FROM webhooks_delivery
                WHERE endpoint_id = given.endpoint_id
                  AND due_at > given.fresh_since AND due_at <= %(now)s
                  AND coalesce(claimed_until, due_at) <= %(now)s
                ORDER BY due_at, id LIMIT %(largest)s
            )
            UNION ALL
            SELECT * FROM (
                SELECT id FROM webhooks_delivery
                WHERE endpoint_id = given.endpoint_id
                  AND due_at >= given.floor AND due_at <= given.fresh_since
                  AND coalesce(claimed_until, due_at) <= %(now)s
                ORDER BY due_at, id LIMIT %(largest)s
            )
        )
    )
    WHERE place <= allowance
)
RETURNING id, endpoint_id, "trigger", created_at, attempt_count, failures, first_attempt_at,
          printf('%%s-%%s-%%s-%%s-%%s', substr(event_id, 1, 8), substr(event_id, 9, 4),
                 substr(event_id, 13, 4), substr(event_id, 17, 4), substr(event_id, 21)),
          (SELECT type FROM webhooks_event AS event WHERE event.id = event_id),
          version,
          coalesce(
              (SELECT length(body) FROM webhooks_eventbody AS later
               WHERE later.event_id = webhooks_delivery.event_id
                 AND later.version = webhooks_delivery.version),
              (SELECT length(body) FROM webhooks_event AS event WHERE event.id = event_id)
          ),
          -- Other bodies are read once their sizes have been counted.
          (SELECT CAST(body AS text) FROM webhooks_event AS event
           WHERE event.id = event_id AND event.version = webhooks_delivery.version
             AND length(body) < %(small)s)
