-- Only the rows that this batch will change: a success at a healthy endpoint writes nothing.
SELECT CAST(state.endpoint_id AS text), endpoint.status, state.next_send_at, state.failing_since,
       state.paused_since, state.resumed_at, state.unanswered_since, state.last_unanswered_at,
       state.last_dead_at, state.unannounced_deaths
FROM (
    SELECT id FROM given WHERE changed
    UNION
    (SELECT id FROM given
     INTERSECT
     SELECT endpoint_id FROM webhooks_endpointstate
     WHERE failing_since IS NOT NULL OR unanswered_since IS NOT NULL)
) AS changing
JOIN webhooks_endpointstate AS state ON state.endpoint_id = changing.id
JOIN webhooks_endpoint AS endpoint ON endpoint.id = state.endpoint_id
-- One lock order, so no deadlock. Given the bare column, the planner would read every state in
-- order to save the sort.
ORDER BY coalesce(state.endpoint_id)
FOR NO KEY UPDATE OF state
