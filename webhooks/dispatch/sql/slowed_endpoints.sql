SELECT CAST(endpoint_id AS text), next_slot FROM webhooks_endpointstate WHERE next_slot > %(now)s
