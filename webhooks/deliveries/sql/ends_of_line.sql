-- The first and the last queued delivery of each of these order keys.
, line AS NOT MATERIALIZED (
    SELECT id, endpoint_id, order_key, position FROM webhooks_delivery
    WHERE status IN ('PENDING', 'HELD') AND settled_at IS NULL
)
SELECT CAST(given.endpoint_id AS text), given.order_key,
       (SELECT CAST(id AS text) FROM line
        WHERE endpoint_id = given.endpoint_id AND order_key = given.order_key
        ORDER BY position, line.id LIMIT 1),
       (SELECT CAST(id AS text) FROM line
        WHERE endpoint_id = given.endpoint_id AND order_key = given.order_key
        ORDER BY position DESC, line.id DESC LIMIT 1)
FROM given
