INSERT INTO webhooks_attemptcount AS cell (endpoint_id, period, outcome, within_ms, count, last_at)
SELECT endpoint_id, period, outcome, within_ms, count(*) * %(each)s, max(finished_at)
FROM given
GROUP BY endpoint_id, period, outcome, within_ms
ORDER BY endpoint_id, period, outcome, within_ms -- One lock order, so no deadlock.
ON CONFLICT (endpoint_id, period, outcome, within_ms)
DO UPDATE SET count = cell.count + excluded.count, last_at = excluded.last_at
