-- If a crash undoes this, the rows are read again as repeats. So it need not wait for the disk.
SET LOCAL synchronous_commit = off;
DELETE FROM webhook_outbox
WHERE id = ANY(%(ids)s::bigint[]) AND {fingerprint} IN (SELECT unnest(%(fingerprints)s::text[]))
