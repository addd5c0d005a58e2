-- A transaction that holds one of our idempotency keys must not make the whole group wait, and a
-- frozen process must not make others wait. Also returns those of the API keys that are valid.
SELECT set_config('lock_timeout', %(lock_timeout)s, true),
       set_config('idle_in_transaction_session_timeout', '10s', true),
       (SELECT CAST(id AS text) FROM merchants_apikey
        WHERE id = given.id AND revoked_at IS NULL AND (expires_at IS NULL OR expires_at > %(now)s))
FROM given
