-- Spelt so that only the index event_feed fits. With `feed_position = 0`, the planner may pick
-- event_list instead, and walk the merchant's whole history on every poll.
SELECT id, day
FROM webhooks_event
WHERE merchant_id = %(merchant_id)s
  AND (feed_position, accepted_at) >= (0, %(since)s) AND feed_position < 1
  AND test = %(test)s AND (size IS NULL OR size > 0)
ORDER BY feed_position, accepted_at
LIMIT %(limit)s
