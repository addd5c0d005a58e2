-- A transaction that holds one of our idempotency keys must not make the whole group wait, and a
-- frozen process must not make others wait.
SET LOCAL lock_timeout = %(lock_timeout)s;
SET LOCAL idle_in_transaction_session_timeout = '10s'
