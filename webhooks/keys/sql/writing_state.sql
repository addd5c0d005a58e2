SELECT (SELECT max(number) FROM webhooks_dataformat),
       (SELECT id FROM webhooks_keypair WHERE retired_at IS NULL ORDER BY created_at, id LIMIT 1),
       EXISTS (SELECT 1 FROM webhooks_payloadkey WHERE key_id = %(key_id)s)
