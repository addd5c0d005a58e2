SELECT page.id, page.created_at, page.day
FROM given
CROSS JOIN webhooks_delivery AS page ON page.id IN (
    SELECT id FROM webhooks_delivery
    WHERE endpoint_id = given.endpoint_id AND status = given.status
      AND created_at >= %(since)s AND (created_at, id) < (%(before)s, %(before_id)s)
    ORDER BY created_at DESC, id DESC LIMIT %(limit)s
)
ORDER BY page.created_at DESC, page.id DESC LIMIT %(limit)s
