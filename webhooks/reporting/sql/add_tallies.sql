INSERT INTO webhooks_tally AS cell (metric, minute, label, count, total)
SELECT metric, %(minute)s, label, count, total
FROM given
ORDER BY metric, label -- One lock order, so no deadlock.
ON CONFLICT (metric, minute, label)
DO UPDATE SET count = cell.count + excluded.count, total = cell.total + excluded.total
