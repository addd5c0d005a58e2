-- `ANY` leaves the planner only the primary key, even when it takes the queue for empty.
UPDATE webhooks_delivery_queue AS delivery
SET priority = %(priority)s, claim = NULL, claimed_until = NULL
FROM given
WHERE delivery.id = ANY(ARRAY[given.id]) AND (status = 'PENDING') IS TRUE
RETURNING CAST(endpoint_id AS text), due_at
