-- Starting at the mark skips the dead index entries that pile up while some other transaction
-- stays open.
SELECT CAST(found.id AS text), CAST(given.endpoint_id AS text), given.priority, found.due_at,
       found.day, found.stamp
FROM given CROSS JOIN LATERAL (
    SELECT id, due_at, day, stamp FROM webhooks_delivery_queue
    WHERE endpoint_id = given.endpoint_id AND priority = given.priority
      AND due_at IS NOT NULL AND (due_at, id) >= (given.due_at, given.id)
    ORDER BY due_at, id LIMIT given.count
) AS found
