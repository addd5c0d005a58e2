INSERT INTO webhooks_delivery (
    id, event_id, day, endpoint_id, version, status, "trigger", priority, created_at, due_at,
    unfiltered_type, order_key, position, stamp
)
SELECT id, event_id, day, endpoint_id, version, status, %(trigger)s, %(priority)s, created_at,
       due_at, unfiltered_type, order_key, position, %(stamp)s
FROM given
