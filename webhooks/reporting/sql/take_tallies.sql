DELETE FROM webhooks_tally
WHERE metric = %(metric)s AND minute >= %(since)s AND minute < %(until)s
RETURNING metric, label, count, total
