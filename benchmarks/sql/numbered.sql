-- One row for each event number. The other files here are appended to this one.
-- `state` is PENDING or HELD for a backlog, or HISTORY: then half of the events are the large
-- merchant's, 2 in 100 needed a retry, 1 in 100 is dead, and its disabled endpoint's are held.
WITH placed AS NOT MATERIALIZED (
    SELECT n,
           %(start)s + (n - %(first)s) * %(step)s AS at,
           CASE WHEN %(state)s <> 'HISTORY' THEN %(first_endpoint)s + n %% %(endpoints)s
                WHEN n %% 2 = 1 THEN n / 2 %% %(endpoints)s
                WHEN n %% %(held_every)s = 0 THEN %(large)s + 2
                WHEN n %% 10 = 0 THEN %(large)s + 1
                ELSE %(large)s END AS endpoint,
           CASE WHEN %(state)s = 'HISTORY' THEN n %% 101 END AS luck
    FROM generate_series(%(first)s::bigint, %(last)s) AS n
), numbered AS NOT MATERIALIZED (
    SELECT n, at, (at AT TIME ZONE 'UTC')::date AS day, endpoint, luck,
           overlay(overlay(md5('event' || n) PLACING '4' FROM 13) PLACING '8' FROM 17)::uuid
               AS event_id,
           (lpad(to_hex((date_part('epoch', at) * 1000)::bigint), 12, '0') || '70008'
               || lpad(to_hex(n), 15, '0'))::uuid AS delivery_id,
           md5('endpoint' || endpoint)::uuid AS endpoint_id,
           'shop-' || lpad(least(endpoint, %(large)s)::text, 5, '0') AS merchant_id,
           CASE WHEN %(state)s = 'HISTORY' AND n %% 23 = 0 THEN 'payment.failed'
                ELSE 'payment.captured' END AS type,
           CASE WHEN %(state)s <> 'HISTORY' THEN %(state)s
                WHEN endpoint = %(large)s + 2 THEN 'HELD'
                WHEN luck = 0 THEN 'DEAD'
                ELSE 'DELIVERED' END AS status,
           CASE WHEN %(state)s <> 'HISTORY' OR endpoint = %(large)s + 2 THEN 0
                WHEN luck IN (1, 2) THEN 2
                ELSE 1 END AS attempts
    FROM placed
)
