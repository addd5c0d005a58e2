SELECT id, {fingerprint},
       -- The age. The bounds are for a publisher that sets `created_at` itself.
       date_part('epoch', now() - greatest(least(created_at, now()), 'epoch')),
       char_length(event) > %(most_bytes)s,
       -- An SQL_ASCII database stores any bytes, and converting bad ones would fail every read.
       convert_to(
           left(event, %(most_bytes)s),
           CASE getdatabaseencoding() WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END
       )
FROM (
    SELECT *, sum(size) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) - size AS bytes_before
    FROM (
        SELECT id, created_at, coalesce(event::text, '') AS event,
               coalesce(octet_length(event::text), 0) AS size
        FROM webhook_outbox ORDER BY id LIMIT %(most_rows)s
    ) AS oldest
) AS counted
WHERE bytes_before < %(most_bytes)s
ORDER BY id
