-- Adding 0 keeps the planner from choosing the index on used_on.
DELETE FROM webhooks_eventkey
WHERE ctid >= CAST('(%(start)s,0)' AS tid) AND ctid < CAST('(%(end)s,0)' AS tid)
  AND used_on + 0 < %(before)s
