INSERT INTO webhooks_acceptance (count) VALUES (%(count)s)
