-- From each of these queues take its allowance, oldest first. Starting at `since` skips the dead
-- index entries that pile up while some other transaction stays open.
UPDATE webhooks_delivery_queue AS delivery
SET claimed_until = %(expires_at)s, claim = %(token)s
FROM given
CROSS JOIN LATERAL (
    SELECT ctid FROM webhooks_delivery_queue
    WHERE endpoint_id = given.endpoint_id AND priority = given.priority
      AND due_at >= given.since AND due_at <= given.until
      AND coalesce(claimed_until, due_at) <= %(now)s AND (given.probe_id IS NULL OR id = given.probe_id)
    ORDER BY due_at, id LIMIT given.allowance
    FOR NO KEY UPDATE SKIP LOCKED
) AS chosen
WHERE delivery.ctid = chosen.ctid
RETURNING CAST(delivery.id AS text), CAST(delivery.endpoint_id AS text), delivery.priority,
          delivery.due_at, delivery.trigger, delivery.created_at, delivery.attempt_count,
          delivery.failures, delivery.first_attempt_at, delivery.order_key,
          CAST(delivery.event_id AS text), delivery.day, delivery.version
