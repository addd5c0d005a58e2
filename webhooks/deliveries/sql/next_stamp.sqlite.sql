INSERT INTO webhooks_stampcounter (id, value) VALUES (1, 1)
ON CONFLICT (id) DO UPDATE SET value = value + 1
RETURNING value
