-- Each merchant's endpoints, and then those with `children` of their parents and of the platform. A
-- merchant with no endpoint still gets a row, which tells it from an unknown merchant. Plain joins,
-- or no OFFSET, would have the planner read a table of thousands for each batch.
, merchant AS (
    SELECT found.id, found.parent_id FROM given CROSS JOIN LATERAL (
        SELECT id, parent_id FROM merchants_merchant WHERE id = given.id AND deleted_at IS NULL LIMIT 1
    ) AS found
), owner AS (
    SELECT id, parent_id, false AS as_parent FROM merchant
    UNION ALL
    SELECT DISTINCT parent_id, NULL, true FROM merchant WHERE parent_id IS NOT NULL
    UNION ALL
    SELECT '/platform', NULL, true
)
SELECT owner.id AS merchant_id, owner.as_parent, owner.parent_id, CAST(endpoint.id AS text),
       endpoint.status, endpoint.ordered, endpoint.children, endpoint.mode = 'test',
       CAST(endpoint.events AS text), CAST(endpoint.versions AS text), endpoint.revision,
       -- Unlike a comparison, the size of a long value is known without reading it.
       pg_column_size(endpoint.filters) > pg_column_size(CAST('[]' AS jsonb))
FROM owner
LEFT JOIN LATERAL (
    SELECT id, status, ordered, children, mode, events, versions, revision, filters
    FROM webhooks_endpoint
    WHERE merchant_id = owner.id AND deleted_at IS NULL AND (children OR NOT owner.as_parent)
    OFFSET 0
) AS endpoint ON true
