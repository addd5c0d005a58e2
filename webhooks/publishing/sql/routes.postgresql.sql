-- A merchant with no endpoint still gets a row, which tells it from an unknown merchant. Plain
-- joins, or no OFFSET, would have the planner read a table of thousands for each batch.
SELECT given.id, CAST(endpoint.id AS text), endpoint.status, endpoint.ordered, endpoint.mode = 'test',
       CAST(endpoint.events AS text), CAST(endpoint.versions AS text), endpoint.revision,
       -- Unlike a comparison, the size of a long value is known without reading it.
       pg_column_size(endpoint.filters) > pg_column_size(CAST('[]' AS jsonb))
FROM given
LEFT JOIN LATERAL (
    SELECT id, status, ordered, mode, events, versions, revision, filters FROM webhooks_endpoint
    WHERE merchant_id = given.id AND deleted_at IS NULL
    OFFSET 0
) AS endpoint ON true
WHERE endpoint.id IS NOT NULL
   OR (SELECT deleted_at IS NULL FROM merchants_merchant WHERE id = given.id)
