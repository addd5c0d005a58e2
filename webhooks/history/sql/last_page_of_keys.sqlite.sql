-- See prune_keys.sqlite.sql.
SELECT max(rowid) / 150 FROM webhooks_eventkey
