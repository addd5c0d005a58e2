-- From each endpoint's queue take its allowance: fresh deliveries, then the oldest. A probe takes
-- the newest that has not been tried, if there is one. The floor skips
-- the dead index entries that pile up while some other transaction stays open.
UPDATE webhooks_delivery AS delivery
SET claimed_until = %(expires_at)s, claim = %(token)s
FROM given
CROSS JOIN LATERAL (
    SELECT * FROM (
        SELECT ctid, event_id, version FROM webhooks_delivery
        WHERE given.probe AND endpoint_id = given.endpoint_id AND attempt_count = 0
          AND due_at <= %(now)s AND coalesce(claimed_until, due_at) <= %(now)s
        ORDER BY due_at DESC, id DESC LIMIT 1
        FOR NO KEY UPDATE SKIP LOCKED
    ) AS newest_untried
    UNION ALL
    SELECT * FROM (
        SELECT ctid, event_id, version FROM webhooks_delivery
        WHERE endpoint_id = given.endpoint_id AND due_at > given.fresh_since AND due_at <= %(now)s
          AND coalesce(claimed_until, due_at) <= %(now)s
        ORDER BY due_at, id LIMIT given.allowance
        FOR NO KEY UPDATE SKIP LOCKED
    ) AS fresh
    UNION ALL
    SELECT * FROM (
        SELECT ctid, event_id, version FROM webhooks_delivery
        WHERE endpoint_id = given.endpoint_id
          AND due_at >= given.floor AND due_at <= given.fresh_since
          AND coalesce(claimed_until, due_at) <= %(now)s
        ORDER BY due_at, id LIMIT given.allowance
        FOR NO KEY UPDATE SKIP LOCKED
    ) AS oldest
    LIMIT given.allowance
) AS chosen
CROSS JOIN LATERAL (
    SELECT event.type, CASE WHEN chosen.version = event.version THEN event.body ELSE (
        SELECT body FROM webhooks_eventbody WHERE event_id = event.id AND version = chosen.version
    ) END AS body
    FROM webhooks_event AS event WHERE event.id = chosen.event_id
) AS event
WHERE delivery.ctid = chosen.ctid
RETURNING CAST(delivery.id AS text), CAST(delivery.endpoint_id AS text), delivery.trigger,
          delivery.created_at, delivery.attempt_count, delivery.failures, delivery.first_attempt_at,
          CAST(delivery.event_id AS text), event.type, delivery.version, octet_length(event.body),
          -- As text, since bytes would be sent in hex.
          CASE WHEN octet_length(event.body) < %(small)s THEN convert_from(event.body, 'UTF8') END
