-- Each merchant's endpoints, and then those with `children` of their parents and of the platform. A
-- merchant with no endpoint still gets a row, which tells it from an unknown merchant.
, merchant AS (
    SELECT found.id, found.parent_id FROM given
    JOIN merchants_merchant AS found ON found.id = given.id AND found.deleted_at IS NULL
), owner AS (
    SELECT id, parent_id, false AS as_parent FROM merchant
    UNION ALL
    SELECT DISTINCT parent_id, NULL, true FROM merchant WHERE parent_id IS NOT NULL
    UNION ALL
    SELECT '/platform', NULL, true
)
SELECT owner.id, owner.as_parent, owner.parent_id, CAST(endpoint.id AS text),
       endpoint.status, endpoint.ordered, endpoint.children, endpoint.mode = 'test',
       CAST(endpoint.events AS text), CAST(endpoint.versions AS text), endpoint.revision,
       endpoint.filters <> '[]'
FROM owner
LEFT JOIN webhooks_endpoint AS endpoint
       ON endpoint.merchant_id = owner.id AND endpoint.deleted_at IS NULL
      AND (endpoint.children OR NOT owner.as_parent)
