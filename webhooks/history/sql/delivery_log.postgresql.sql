-- Merges the newest page of each endpoint and status, so that one index serves every filter
-- and the last page costs what the first does.
SELECT page.id, page.created_at, page.day
FROM given
CROSS JOIN LATERAL (
    SELECT id, created_at, day FROM webhooks_delivery
    WHERE endpoint_id = given.endpoint_id AND status = given.status
      AND created_at >= %(since)s AND (created_at, id) < (%(before)s, %(before_id)s)
    ORDER BY created_at DESC, id DESC LIMIT %(limit)s
) AS page
ORDER BY page.created_at DESC, page.id DESC LIMIT %(limit)s
