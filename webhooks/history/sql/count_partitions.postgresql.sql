SELECT count(*) FROM pg_class
WHERE relname = ANY (CAST(%(names)s AS name[])) AND relispartition AND pg_table_is_visible(oid)
