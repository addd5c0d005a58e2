-- This is the weakest lock that conflicts with FOR UPDATE, and the ORM cannot take it. Plain
-- updates, such as the feed's numbering, do not wait for it.
SELECT 1 FROM webhooks_event
WHERE id = ANY (ARRAY(SELECT id FROM given)) AND day = ANY (%(days)s)
ORDER BY id FOR KEY SHARE
