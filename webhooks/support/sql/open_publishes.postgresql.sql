-- The other transactions that have begun to write events or their keys. They keep this lock until
-- they end, so a long transaction that publishes nothing is not among them.
SELECT DISTINCT virtualtransaction
FROM pg_locks
WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND relation IN (CAST('webhooks_event' AS regclass), CAST('webhooks_eventkey' AS regclass))
  AND mode = 'RowExclusiveLock' AND pid IS DISTINCT FROM pg_backend_pid()
