-- A database that was restored into another cluster has stamps from that cluster's future. The
-- bound at this snapshot's xmax keeps each look from reading them all.
SELECT CAST(found.id AS text), CAST(found.endpoint_id AS text), found.priority, found.due_at,
       found.day, found.stamp, CAST(snapshot AS text)
FROM pg_current_snapshot() AS snapshot
LEFT JOIN LATERAL (
    SELECT delivery.* FROM given CROSS JOIN LATERAL (
        SELECT id, endpoint_id, priority, due_at, day, stamp FROM webhooks_delivery_queue
        WHERE stamp BETWEEN given.first AND given.last AND due_at IS NOT NULL
          AND stamp < CAST(CAST(pg_snapshot_xmax(snapshot) AS text) AS bigint)
          AND strpos(%(prefixes)s, left(CAST(endpoint_id AS text), 2)) > 0
        ORDER BY stamp LIMIT %(most)s
    ) AS delivery
    LIMIT %(most)s
) AS found ON true
