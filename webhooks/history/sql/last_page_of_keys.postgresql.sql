SELECT pg_relation_size('webhooks_eventkey') / CAST(current_setting('block_size') AS int) - 1
