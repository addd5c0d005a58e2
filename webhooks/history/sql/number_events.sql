UPDATE webhooks_event
SET feed_position = given.feed_position
FROM given
WHERE webhooks_event.id = given.id AND webhooks_event.day = given.day
  -- A withdrawal may have taken it out of the feed since it was read.
  AND withdrawn_at IS NULL
