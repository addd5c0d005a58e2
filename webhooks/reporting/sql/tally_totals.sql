-- One statement, so that a count on its way from one row to another is seen exactly once.
SELECT metric, label, CAST(sum(count) AS bigint), sum(total)
FROM (
    SELECT metric, label, count, total FROM webhooks_tally
    UNION ALL
    SELECT %(accepted)s, '', coalesce(CAST(sum(count) AS bigint), 0), 0 FROM webhooks_acceptance
) AS cell
GROUP BY metric, label
