-- A LIMIT cannot vary by row here, so this reads the largest count from each queue and ranks them.
SELECT id, endpoint_id, priority, due_at, day, stamp FROM (
    SELECT found.id, found.endpoint_id, found.priority, found.due_at, found.day, found.stamp,
           given.count, row_number() OVER (
               PARTITION BY given.endpoint_id ORDER BY found.due_at, found.id
           ) AS place
    FROM given
    CROSS JOIN webhooks_delivery AS found ON found.id IN (
        SELECT id FROM webhooks_delivery
        WHERE endpoint_id = given.endpoint_id AND priority = given.priority
          AND due_at IS NOT NULL AND (due_at, id) >= (given.due_at, given.id)
        ORDER BY due_at, id LIMIT (SELECT max(count) FROM given)
    )
)
WHERE place <= count
ORDER BY endpoint_id, place
