INSERT INTO webhooks_delivery (
    id, event_id, endpoint_id, version, status, "trigger", created_at, due_at, unfiltered_type
)
SELECT id, event_id, endpoint_id, version, status, %(trigger)s, created_at, due_at, unfiltered_type
FROM given
