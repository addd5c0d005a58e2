SELECT '', '', (SELECT id FROM merchants_apikey WHERE id = given.id AND revoked_at IS NULL)
FROM given
