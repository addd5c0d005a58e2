-- Every statement here is a few index probes. The queue's statistics swing between empty and
-- huge faster than ANALYZE follows, so the plans that suit neither are switched off.
SELECT set_config('enable_seqscan', 'off', true),
       set_config('enable_bitmapscan', 'off', true),
       set_config('enable_hashjoin', 'off', true),
       set_config('enable_mergejoin', 'off', true),
       -- Of several indexes that would do, this picks the one that gives the order asked for.
       set_config('enable_sort', 'off', true),
       set_config('enable_incremental_sort', 'off', true),
       set_config('jit', 'off', true),
       -- A frozen dispatcher must not keep the others waiting on its locks.
       set_config('idle_in_transaction_session_timeout', '5s', true),
       CASE WHEN NOT %(durable)s THEN set_config('synchronous_commit', 'off', true) END
