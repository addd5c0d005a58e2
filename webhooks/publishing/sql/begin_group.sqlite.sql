SELECT '', '', (
    SELECT id FROM merchants_apikey
    WHERE id = given.id AND revoked_at IS NULL AND (expires_at IS NULL OR expires_at > %(now)s)
)
FROM given
