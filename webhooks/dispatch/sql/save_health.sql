UPDATE webhooks_endpointstate AS state
SET next_send_at = given.next_send_at,
    failing_since = given.failing_since,
    paused_since = given.paused_since,
    resumed_at = given.resumed_at,
    unanswered_since = given.unanswered_since,
    last_unanswered_at = given.last_unanswered_at,
    last_dead_at = given.last_dead_at,
    unannounced_deaths = given.unannounced_deaths
FROM given
WHERE state.endpoint_id = given.endpoint_id
