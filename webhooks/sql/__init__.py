"""Running raw SQL, for the statements where the ORM's cost per row would halve our throughput.

The statement "dispatch/claim" is the file `webhooks/dispatch/sql/claim.sql` or, where the
databases differ, `claim.postgresql.sql` and `claim.sqlite.sql`. It reads the rows that are passed
to it from a table called `given`, whose columns are the fields of their `msgspec.Struct`.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, date, datetime
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast
from uuid import UUID

import msgspec
from django.db import connection, transaction

from webhooks.sql import tables
from webhooks.sql.tables import Id

__all__ = ["Id", "execute", "fetch", "indexed_read", "indexed_transaction"]

Row = TypeVar("Row")

_WEBHOOKS = Path(__file__).parent.parent


def execute(name: str, given: Sequence[msgspec.Struct] | None = None, **values: object) -> None:
    _run(name, given, values)


def fetch(
    name: str, row: type[Row], given: Sequence[msgspec.Struct] | None = None, **values: object
) -> list[Row]:
    """Run a statement and return its rows as `row`, a Struct with the columns in order."""
    rows = _run(name, given, values)
    if connection.vendor == "sqlite":
        kinds = tables.columns(cast(Any, row)).values()
        rows = [tuple(map(_from_sqlite, kinds, columns)) for columns in rows]
    return [row(*columns) for columns in rows]


@contextmanager
def indexed_transaction(*, durable: bool) -> Iterator[None]:
    """A short transaction in which PostgreSQL must plan every statement by an index.

    One that is not `durable` commits without waiting for the disk.
    """
    with transaction.atomic():
        if connection.vendor == "postgresql":
            execute("indexed_transaction", durable=durable)
        yield


def indexed_read() -> AbstractContextManager[None]:
    """The same for reading. It opens no transaction on SQLite, where each takes the write lock."""
    return (
        indexed_transaction(durable=False) if connection.vendor == "postgresql" else nullcontext()
    )


def _run(
    name: str, given: Sequence[msgspec.Struct] | None, values: dict[str, object]
) -> list[tuple[Any, ...]]:
    statement = _statement(name, connection.vendor)
    if connection.vendor == "sqlite":
        values = {key: tables.to_sqlite(value) for key, value in values.items()}
    if given is None:
        return _query(statement, values)
    parts = tables.for_postgresql if connection.vendor == "postgresql" else tables.for_sqlite
    return [
        row
        for table, rows in (parts(given) if given else ())
        for row in _query(f"WITH given AS ({table})\n{statement}", values | rows)
    ]


def _query(statement: str, values: dict[str, Any]) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(statement, values)
        return cursor.fetchall() if cursor.description else []


@cache
def _statement(name: str, vendor: str) -> str:
    package, _, file = name.rpartition("/")
    shared = _WEBHOOKS / package / "sql" / f"{file}.sql"
    return (shared if shared.exists() else shared.with_suffix(f".{vendor}.sql")).read_text()


def _from_sqlite(kind: type, value: Any) -> object:
    if value is not None and kind is datetime:
        return datetime.fromisoformat(str(value)).replace(tzinfo=UTC)
    if value is not None and kind is date:
        return date.fromisoformat(str(value))
    return UUID(value) if value is not None and kind is UUID else value
