SET LOCAL lock_timeout = '5s';
SET LOCAL statement_timeout = '60s';
-- The table swings between empty and huge faster than ANALYZE follows, and a plan that was made
-- for an empty one would read and sort a whole backlog.
SET LOCAL enable_seqscan = off;
SET LOCAL enable_sort = off;
SET LOCAL jit = off;
