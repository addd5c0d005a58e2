UPDATE webhooks_endpointstate AS state
SET next_slot = given.next_slot
FROM given
WHERE state.endpoint_id = given.endpoint_id
