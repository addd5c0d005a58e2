"""Running raw SQL, for the statements where the ORM's cost per row would halve our throughput.

The statement "dispatch/load" is the file `webhooks/dispatch/sql/load.sql` or, where the
databases differ, `load.postgresql.sql` and `load.sqlite.sql`. It reads the rows that are passed
to it from a table called `given`, whose columns are the fields of their `msgspec.Struct`.
"""

from webhooks.sql.backend import vendor
from webhooks.sql.pipeline import pipelined_transaction
from webhooks.sql.planner import indexed_read, indexed_transaction
from webhooks.sql.reads import Reads
from webhooks.sql.statements import execute, fetch, fetch_by_index, id_of
from webhooks.sql.tables import Id

__all__ = [
    "Id",
    "Reads",
    "execute",
    "fetch",
    "fetch_by_index",
    "id_of",
    "indexed_read",
    "indexed_transaction",
    "pipelined_transaction",
    "vendor",
]
