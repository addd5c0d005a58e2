-- The counter is spelt as PostgreSQL spells a snapshot with no transaction in progress.
SELECT found.id, found.endpoint_id, found.priority, found.due_at, found.day, found.stamp,
       printf(':%%d:', coalesce((SELECT value FROM webhooks_stampcounter), 0) + 1)
FROM given
LEFT JOIN webhooks_delivery AS found INDEXED BY delivery_stamp
       ON found.stamp BETWEEN given.first AND given.last AND found.due_at IS NOT NULL
      AND instr(%(prefixes)s, substr(found.endpoint_id, 1, 2)) > 0
ORDER BY found.stamp, found.rowid LIMIT %(most)s
