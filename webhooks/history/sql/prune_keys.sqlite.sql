-- SQLite does not tell a row's page, so 150 rowids count as one. The plus sign rules out the index.
DELETE FROM webhooks_eventkey
WHERE rowid >= %(start)s * 150 AND rowid < %(end)s * 150 AND +used_on < %(before)s
