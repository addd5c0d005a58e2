DELETE FROM webhooks_event AS event
WHERE day = %(day)s AND accepted_at > %(after)s AND accepted_at <= %(until)s
  AND NOT EXISTS (
      SELECT 1 FROM webhooks_delivery
      WHERE day = %(day)s AND event_id = event.id
        AND CASE status
            WHEN 'DELIVERED' THEN false
            WHEN 'CANCELLED' THEN false
            WHEN 'DEAD' THEN settled_at > %(died_since)s
            ELSE true
        END
  )
RETURNING CAST(id AS text), merchant_id, type, idempotency_key
