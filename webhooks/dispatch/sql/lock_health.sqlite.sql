SELECT state.endpoint_id, endpoint.status, state.next_send_at, state.failing_since,
       state.paused_since, state.resumed_at, state.unanswered_since, state.last_unanswered_at,
       state.last_dead_at, state.unannounced_deaths
FROM given
JOIN webhooks_endpointstate AS state ON state.endpoint_id = given.id
JOIN webhooks_endpoint AS endpoint ON endpoint.id = state.endpoint_id
WHERE given.changed OR state.failing_since IS NOT NULL OR state.unanswered_since IS NOT NULL
