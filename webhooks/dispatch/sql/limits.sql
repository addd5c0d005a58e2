SELECT CAST(endpoint.id AS text), endpoint.merchant_id, endpoint.url, endpoint.status = 'ACTIVE',
       endpoint.revision, endpoint.rate_limit, endpoint.ordered, state.next_send_at,
       state.paused_since IS NOT NULL, state.resumed_at,
       state.unanswered_since IS NOT NULL
           AND EXISTS (SELECT 1 FROM webhooks_outage WHERE ended_at IS NULL),
       endpoint.children
FROM given
JOIN webhooks_endpointstate AS state ON state.endpoint_id = given.id
JOIN webhooks_endpoint AS endpoint ON endpoint.id = given.id
