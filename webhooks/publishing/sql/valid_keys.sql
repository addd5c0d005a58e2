SELECT id FROM given
WHERE (
    SELECT revoked_at IS NULL AND (expires_at IS NULL OR expires_at > %(now)s)
    FROM merchants_apikey WHERE id = given.id
)
