-- No query filters on these columns, and sorting samples of them is most of what ANALYZE would do.
SELECT attname FROM pg_attribute
WHERE attrelid = CAST(%(table)s AS regclass) AND attnum > 0 AND NOT attisdropped
  AND (attstattarget = 0 OR atttypid = CAST('bytea' AS regtype))
