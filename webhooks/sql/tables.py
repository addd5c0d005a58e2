"""Passing rows to a statement, as the text of a SELECT and its parameters."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime
from functools import cache
from typing import Any, NewType, get_args
from uuid import UUID

import msgspec
from django.db import connection

# A UUID as the database spells it in text. Making and hashing UUID objects was a tenth of the
# dispatcher's work.
Id = NewType("Id", str)
Table = tuple[str, dict[str, object]]

_POSTGRESQL_TYPES: dict[object, str] = {
    Id: "uuid",
    UUID: "uuid",
    datetime: "timestamptz",
    date: "date",
    int: "bigint",
    float: "float8",
    bool: "boolean",
    bytes: "bytea",
}
# Named parameters cost SQLite time in the square of their number.
_SQLITE_ROWS_AT_ONCE = 50
# The hook turns a subclass of `str` into plain text.
_as_json = msgspec.json.Encoder(enc_hook="".join).encode


@cache
def columns(row: Any) -> dict[str, Any]:
    """Each field's type, without its `| None`."""
    return {f.name: (get_args(f.type) or [f.type])[0] for f in msgspec.structs.fields(row)}


def for_postgresql(given: Sequence[msgspec.Struct]) -> Iterator[Table]:
    """One typed array for each column.

    A column whose values are all the same, as about half are, is sent and parsed only once.
    """
    selected, parameters = [], dict[str, object]()
    by_column = zip(*map(msgspec.structs.astuple, given), strict=True)
    for (name, kind), values in zip(columns(type(given[0])).items(), by_column, strict=True):
        key, sql_type = f"given_{name}", _POSTGRESQL_TYPES.get(kind, "text")
        if values[0] == values[-1] and values.count(values[0]) == len(values):
            parameters[key] = values[0]
            column = f"CAST(%({key})s AS {sql_type})"
        else:
            parameters[key] = _array(kind, values)
            column = f"unnest(CAST(%({key})s AS {sql_type}[]))"
        selected.append(f"{column} AS {name}")
    if len(given) > 1 and not any(column.startswith("unnest") for column in selected):
        # No column varies, so something else must give the number of rows.
        selected.append("generate_series(1, %(given_rows)s)")
        parameters["given_rows"] = len(given)
    yield f"SELECT {', '.join(selected)}", parameters


def _array(kind: object, values: Sequence[Any]) -> list[Any] | str:
    """A list for the driver to quote or, where no value needs escaping, an array literal.

    The driver quotes a list's values one by one, and PostgreSQL parses each as an expression, at
    several times the cost. Without its escapes, JSON spells values as an array literal does. It has
    other spellings for bytes, and none for infinity.
    """
    if kind not in (bytes, float) and b"\\" not in (listed := _as_json(values)):
        return f"{{{listed[1:-1].decode()}}}"
    return list(values)


def for_sqlite(given: Sequence[msgspec.Struct]) -> Iterator[Table]:
    names = given[0].__struct_fields__
    selected = ", ".join(f"column{index} AS {name}" for index, name in enumerate(names, 1))
    for start in range(0, len(given), _SQLITE_ROWS_AT_ONCE):
        rows = [
            {f"{name}_{number}": to_sqlite(getattr(row, name)) for name in names}
            for number, row in enumerate(given[start : start + _SQLITE_ROWS_AT_ONCE])
        ]
        listed = ", ".join("(" + ", ".join(f"%({key})s" for key in row) + ")" for row in rows)
        table = f"SELECT {selected} FROM (VALUES {listed})"  # noqa: S608
        yield table, {key: value for row in rows for key, value in row.items()}


def to_sqlite(value: object) -> object:
    if isinstance(value, datetime):
        return connection.ops.adapt_datetimefield_value(value)
    if isinstance(value, date):
        return value.isoformat()
    return value.hex if isinstance(value, UUID) else value
