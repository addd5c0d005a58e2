-- Idempotency keys of the last 30 days. Building their index afterwards is much the quicker, and the
-- fill factor leaves its pages as full as random inserts would.
ALTER TABLE webhooks_eventkey DROP CONSTRAINT webhooks_eventkey_pkey;
INSERT INTO webhooks_eventkey (id, used_on)
SELECT md5('key' || n)::uuid, current_date - 30 + (n * 30 / total)::int
FROM (VALUES (%s::bigint)) AS wanted (total), generate_series(1, total) AS n;
SET LOCAL maintenance_work_mem = '512MB';
ALTER TABLE webhooks_eventkey ADD PRIMARY KEY (id) WITH (fillfactor = 70);
ALTER INDEX webhooks_eventkey_pkey RESET (fillfactor)
