"""Finding a statement's file, passing it its values, and reading its rows."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast
from uuid import UUID

import msgspec
from django.db import connection
from django.db.models.expressions import RawSQL

from webhooks.sql import pipeline, planner, plans, tables
from webhooks.sql.backend import vendor
from webhooks.sql.tables import Id

Row = TypeVar("Row")
Given = Sequence[msgspec.Struct] | None

_WEBHOOKS = Path(__file__).parent.parent


def execute(name: str, given: Given = None, **values: object) -> None:
    for statement, parameters in _calls(name, given, values):
        if not pipeline.hold(statement, parameters):
            _query(statement, parameters)


def fetch(name: str, row: type[Row], given: Given = None, **values: object) -> list[Row]:
    """Run a statement and return its rows as `row`, a Struct with the columns in order."""
    return _as(row, _run(name, given, values))


def fetch_by_index(name: str, row: type[Row], given: Given = None, **values: object) -> list[Row]:
    """`fetch` inside `indexed_read`, in one round trip instead of four."""
    # PostgreSQL runs statements that are sent together as one transaction.
    before = f"{planner.BY_INDEX};\n" if vendor() == "postgresql" else ""
    return _as(row, _run(name, given, values, before))


def id_of(id: UUID) -> Id:
    return Id(str(id) if vendor() == "postgresql" else id.hex)


def texts_of(name: str, given: Given, values: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """The statement and its parameters: none for no rows, and on SQLite several for many."""
    if given is not None and not given:
        return []
    statement = _statement(name, vendor())
    for key in [key for key, value in values.items() if isinstance(value, RawSQL)]:
        statement = statement.replace(f"%({key})s", values.pop(key).sql)
    if vendor() == "sqlite":
        values = {key: tables.to_sqlite(value) for key, value in values.items()}
    if given is None:
        return [(statement, values)]
    parts = tables.for_postgresql if vendor() == "postgresql" else tables.for_sqlite
    return [
        (f"WITH given AS ({table})\n{statement}", values | rows) for table, rows in parts(given)
    ]


def _calls(name: str, given: Given, values: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    texts = texts_of(name, given, values)
    if name in plans.KEPT and vendor() == "postgresql":
        return [(plans.call_of(text, parameters), parameters) for text, parameters in texts]
    return texts


def _run(name: str, given: Given, values: dict[str, Any], before: str = "") -> list[Any]:
    return [
        row
        for statement, parameters in _calls(name, given, values)
        for row in _query(before + statement, parameters)
    ]


def _query(statement: str, values: dict[str, Any]) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(statement, values)
        return cursor.fetchall() if cursor.description else []


@cache
def _statement(name: str, database: str) -> str:
    package, _, file = name.rpartition("/")
    shared = _WEBHOOKS / package / "sql" / f"{file}.sql"
    return (shared if shared.exists() else shared.with_suffix(f".{database}.sql")).read_text()


def _as(row: type[Row], rows: list[tuple[Any, ...]]) -> list[Row]:
    if vendor() == "sqlite":
        kinds = tables.columns(cast(Any, row)).values()
        rows = [tuple(map(_from_sqlite, kinds, columns)) for columns in rows]
    return [row(*columns) for columns in rows]


def _from_sqlite(kind: type, value: Any) -> object:
    if value is not None and kind is datetime:
        return datetime.fromisoformat(str(value)).replace(tzinfo=UTC)
    if value is not None and kind is date:
        return date.fromisoformat(str(value))
    return UUID(value) if value is not None and kind is UUID else value
