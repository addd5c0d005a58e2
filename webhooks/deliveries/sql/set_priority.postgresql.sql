-- Asking for a range in order leaves the planner only the primary key. A row that is being changed
-- at this moment is passed over, and the next sweep finds it.
UPDATE webhooks_delivery_queue AS delivery
SET priority = %(priority)s, claim = NULL, claimed_until = NULL
FROM given CROSS JOIN LATERAL (
    SELECT ctid, status FROM webhooks_delivery_queue WHERE id BETWEEN given.id AND given.id
    ORDER BY id LIMIT 1
) AS found
WHERE delivery.ctid = found.ctid AND found.status = 'PENDING'
RETURNING CAST(endpoint_id AS text), due_at
