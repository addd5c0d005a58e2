-- The first line of the condition, and the inner order, are those of the index delivery_unsent.
SELECT CAST(endpoint_id AS text), count(*)
FROM (
    SELECT endpoint_id, created_at FROM webhooks_delivery
    WHERE status = 'PENDING' AND attempt_count = 0 AND "trigger" = 'publish'
      AND created_at > %(since)s AND claim IS NULL AND priority = 0
    ORDER BY created_at
) AS unsent
GROUP BY endpoint_id
ORDER BY min(created_at)
