INSERT INTO webhooks_attempt (
    delivery_id, endpoint_id, event_id, day, number, probe, outcome, status_code, error, started_at,
    finished_at, dns_ms, connect_ms, tls_ms, first_byte_ms, url, request_headers, response_headers,
    response_body
)
SELECT delivery_id, endpoint_id, event_id, day, number, probe, outcome, status_code, error,
       started_at, finished_at, dns_ms, connect_ms, tls_ms, first_byte_ms, url, request_headers,
       response_headers, response_body
FROM given
