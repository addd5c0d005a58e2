-- A merchant with no endpoint still gets a row, which tells it from an unknown merchant.
SELECT merchant.id, CAST(endpoint.id AS text), endpoint.status, endpoint.ordered, endpoint.mode = 'test',
       CAST(endpoint.events AS text), CAST(endpoint.versions AS text), endpoint.revision,
       endpoint.filters <> '[]'
FROM given
JOIN merchants_merchant AS merchant ON merchant.id = given.id AND merchant.deleted_at IS NULL
LEFT JOIN webhooks_endpoint AS endpoint
       ON endpoint.merchant_id = merchant.id AND endpoint.deleted_at IS NULL
