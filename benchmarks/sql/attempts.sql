INSERT INTO webhooks_attempt (delivery_id, endpoint_id, event_id, day, number, outcome,
                              status_code, error,
                              started_at, finished_at, dns_ms, connect_ms, tls_ms, first_byte_ms,
                              url, request_headers, response_headers, response_body)
SELECT delivery_id, endpoint_id, event_id::uuid, day, number,
       CASE code WHEN 200 THEN 'delivered' WHEN 404 THEN 'client_error' ELSE 'server_error' END,
       code,
       CASE WHEN code <> 200 THEN 'The endpoint answered ' || code || '. Look in its log.' END,
       started_at, started_at + took * interval '1 ms', 0, 0, 0, took,
       'https://shop-' || endpoint || '.merchants.test:'
           || %(first_port)s + endpoint %% %(ports)s || '/webhooks/' || endpoint,
       E'Content-Type: application/json; charset=utf-8\nUser-Agent: PaymentPlatform-Webhook/2.0'
           || E'\nX-Webhook-Id: ' || event_id || E'\nX-Webhook-Timestamp: ' || stamp
           || E'\nX-Webhook-Signature: t=' || stamp || ',v1=' || digest || digest
           || E'\nX-Webhook-Key-Id: key_0123456789abcdef\nX-Webhook-Event: ' || type
           || E'\nX-Webhook-Version: 1\nwebhook-id: ' || event_id
           || E'\nwebhook-timestamp: ' || stamp
           || E'\nwebhook-signature: v1,' || digest || '0123456789A=',
       E'Server: nginx\nDate: Fri, 17 Apr 2026 12:34:56 GMT\nConnection: keep-alive'::bytea,
       CASE WHEN code = 200 THEN '' ELSE repeat('<p>Something went wrong.</p>', 10) END::bytea
FROM (
    SELECT delivery_id, endpoint_id, endpoint, event_id::text, day, type, number,
           CASE WHEN status = 'DEAD' THEN 404 WHEN number < attempts THEN 503 ELSE 200 END AS code,
           at + (number - 1) * interval '15 s' AS started_at,
           date_part('epoch', at)::bigint::text AS stamp,
           20 + n %% 173 AS took,
           md5(n::text) AS digest
    FROM numbered, generate_series(1, attempts) AS number
    WHERE status = 'DEAD' OR attempts > 1  -- A first success is kept in its delivery.
    OFFSET 0  -- so that each value is worked out once
) AS made
