-- Spelt so that only the index event_feed fits. With `feed_position = 0`, the planner may pick
-- event_list instead, and walk the merchant's whole history on every poll.
SELECT id, day
FROM webhooks_event
WHERE merchant_id = %(merchant_id)s
  AND (feed_position, accepted_at) >= (0, %(since)s) AND feed_position < 1
  AND test = %(test)s AND (size IS NULL OR size > 0)
  AND type NOT IN (
      SELECT type FROM webhooks_stop
      WHERE lifted_at IS NULL AND type IS NOT NULL AND NOT %(stopped_too)s
        AND (merchant_id IS NULL OR merchant_id = %(merchant_id)s)
  )
ORDER BY feed_position, accepted_at
LIMIT %(limit)s
