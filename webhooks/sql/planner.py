"""Steering PostgreSQL's planner for the statements that read the queue.

The queue swings between empty and huge faster than ANALYZE follows. A plan that was made for an
empty table then reads a whole backlog, once for each row. Three things keep every such statement to
a few index probes:

- The settings below switch off every plan but a nested loop over an index. With sorting off too,
  `ORDER BY` chooses the index. So `id BETWEEN x AND x ORDER BY id` is how a statement asks for the
  primary key: given `id = x`, the planner may read the whole of another index that ends in the id.
- A `LATERAL` subquery with a `LIMIT` fixes the order of a join.
- A day is passed as a parameter, so that only that day's partitions are planned.

The settings last for one transaction, so they pass through a pooler.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from django.db import connection, transaction

from webhooks.sql.backend import vendor

_OFF = (
    "enable_seqscan",
    "enable_bitmapscan",
    "enable_hashjoin",
    "enable_mergejoin",
    "enable_sort",
    "enable_incremental_sort",
    "jit",
)
BY_INDEX = "SELECT " + ", ".join(f"set_config('{name}', 'off', true)" for name in _OFF)
# A frozen process must not keep the others waiting on its locks.
_BRIEF = ", set_config('idle_in_transaction_session_timeout', '5s', true)"
_NOT_DURABLE = ", set_config('synchronous_commit', 'off', true)"


@contextmanager
def indexed_transaction(*, durable: bool) -> Iterator[None]:
    """A short transaction in which PostgreSQL must plan every statement by an index.

    One that is not `durable` commits without waiting for the disk.
    """
    with transaction.atomic():
        if vendor() == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute(BY_INDEX + _BRIEF + ("" if durable else _NOT_DURABLE))
        yield


def indexed_read() -> AbstractContextManager[None]:
    """The same for reading. It opens no transaction on SQLite, where each takes the write lock."""
    return indexed_transaction(durable=True) if vendor() == "postgresql" else nullcontext()
