-- A row that is locked is being served by another dispatcher, so there is no point in waiting.
SELECT CAST(endpoint.id AS text), endpoint.merchant_id, endpoint.status, endpoint.revision,
       endpoint.rate_limit, state.next_slot, (SELECT sum(revision) FROM webhooks_eventtype),
       state.paused_since IS NOT NULL, state.resumed_at,
       state.unanswered_since IS NOT NULL
           AND EXISTS (SELECT 1 FROM webhooks_outage WHERE ended_at IS NULL)
FROM given
JOIN webhooks_endpointstate AS state ON state.endpoint_id = given.id
JOIN webhooks_endpoint AS endpoint ON endpoint.id = given.id
FOR NO KEY UPDATE OF state SKIP LOCKED
