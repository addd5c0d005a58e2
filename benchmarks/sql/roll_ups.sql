-- The roll-ups that recording the stored attempts would have left. It stands alone.
TRUNCATE webhooks_attemptcount, webhooks_tally;

CREATE TEMPORARY VIEW attempt AS
SELECT endpoint_id, number, created_at + (number - 1) * interval '15 s' AS finished_at,
       20 + get_byte(uuid_send(id), 15) * 2 / 3 AS first_byte_ms,
       CASE WHEN status = 'DEAD' THEN 'client_error'
            WHEN number < attempt_count THEN 'server_error' ELSE 'delivered' END AS outcome
FROM webhooks_delivery, generate_series(1, attempt_count) AS number;

INSERT INTO webhooks_attemptcount (endpoint_id, period, outcome, within_ms, count)
SELECT endpoint_id, date_bin('5 min', finished_at, '2000-01-01') AS period, outcome,
       CASE WHEN first_byte_ms <= 25 THEN 25 WHEN first_byte_ms <= 50 THEN 50
            WHEN first_byte_ms <= 100 THEN 100 ELSE 250 END,
       count(*)
FROM attempt
GROUP BY 1, 2, 3, 4
ORDER BY period;

INSERT INTO webhooks_tally (minute, metric, label, count, total)
SELECT minute, metric, label, sum(count), sum(count * seconds)
FROM (SELECT date_trunc('minute', finished_at) AS minute, outcome, number, count(*)
      FROM attempt GROUP BY 1, 2, 3) AS attempts,
     LATERAL (VALUES
         ('attempts', outcome, 0),
         ('settled', CASE outcome WHEN 'delivered' THEN 'DELIVERED'
                                  WHEN 'client_error' THEN 'DEAD' END, 0),
         ('first_attempt_latency', CASE number WHEN 1 THEN '0.25' END, 0.12),
         ('delivery_latency', CASE WHEN outcome <> 'delivered' THEN NULL
                                   WHEN number = 1 THEN '0.25' ELSE '60' END,
          0.12 + (number - 1) * 15)
     ) AS cell (metric, label, seconds)
WHERE label IS NOT NULL
GROUP BY 1, 2, 3
ORDER BY minute;
