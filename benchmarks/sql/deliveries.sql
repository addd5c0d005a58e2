INSERT INTO webhooks_delivery (id, event_id, endpoint_id, version, status, "trigger", created_at,
                               due_at, attempt_count, failures, first_attempt_at, settled_at,
                               day, reason, first_success)
SELECT delivery_id, event_id, endpoint_id, 1, status, 'publish', at,
       CASE WHEN status = 'PENDING' THEN at END,
       attempts,
       attempts - (status = 'DELIVERED')::int,
       CASE WHEN attempts > 0 THEN at END,
       CASE WHEN attempts > 0 THEN at + (attempts - 1) * interval '15 s' + interval '0.2 s' END,
       day,
       CASE WHEN status = 'DEAD' THEN 'final_status' END,
       CASE WHEN status = 'DELIVERED' AND attempts = 1 THEN %(first_success)s END
FROM numbered
