SELECT relname, relispartition, coalesce(inhdetachpending, false)
FROM pg_class
LEFT JOIN pg_inherits ON inhrelid = oid
WHERE relname ~ %(pattern)s AND relkind = 'r' AND pg_table_is_visible(oid)
