-- From each of these queues take its allowance, oldest first. A LIMIT cannot vary by row here, so
-- this reads the largest allowance from each and ranks them.
UPDATE webhooks_delivery
SET claimed_until = %(expires_at)s, claim = %(token)s
WHERE id IN (
    SELECT id FROM (
        SELECT due.id, given.allowance, row_number() OVER (
            PARTITION BY given.endpoint_id, given.priority, given.since
            ORDER BY due.due_at, due.id
        ) AS place
        FROM given
        CROSS JOIN webhooks_delivery AS due ON due.id IN (
            SELECT id FROM webhooks_delivery
            WHERE endpoint_id = given.endpoint_id AND priority = given.priority
              AND due_at >= given.since AND due_at <= given.until
              AND coalesce(claimed_until, due_at) <= %(now)s
              AND (given.probe_id IS NULL OR id = given.probe_id)
            ORDER BY due_at, id LIMIT %(largest)s
        )
    )
    WHERE place <= allowance
)
RETURNING id, endpoint_id, priority, due_at, "trigger", created_at, attempt_count, failures,
          first_attempt_at, order_key,
          printf('%%s-%%s-%%s-%%s-%%s', substr(event_id, 1, 8), substr(event_id, 9, 4),
                 substr(event_id, 13, 4), substr(event_id, 17, 4), substr(event_id, 21)),
          day, version
