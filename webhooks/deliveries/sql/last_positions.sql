SELECT max((
    SELECT position FROM webhooks_delivery
    WHERE status IN ('PENDING', 'HELD') AND settled_at IS NULL
      AND endpoint_id = given.endpoint_id AND order_key = given.order_key
    ORDER BY position DESC LIMIT 1
))
FROM given
