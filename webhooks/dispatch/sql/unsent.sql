-- The first line of the condition is that of the index delivery_unsent.
SELECT CAST(endpoint_id AS text), count(*)
FROM webhooks_delivery
WHERE status = 'PENDING' AND attempt_count = 0 AND "trigger" = 'publish'
  AND created_at > %(since)s AND claim IS NULL AND priority = 0
GROUP BY endpoint_id
ORDER BY min(created_at)
