SELECT coalesce(obj_description('webhook_outbox'::regclass, 'pg_class'), '')
