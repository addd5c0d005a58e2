"""Passing rows to a statement, as the text of a SELECT and its parameters."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache
from itertools import count
from typing import Annotated, Any, NewType, get_args
from uuid import UUID

import msgspec
from django.db import connection

# A UUID as the database spells it in text. Making and hashing UUID objects was a tenth of the
# dispatcher's work.
Id = NewType("Id", str)
# Bytes that can travel as text, which spares a body the trip through base64.
Utf8 = Annotated[bytes, "UTF-8"]
Table = tuple[str, dict[str, object]]

_POSTGRESQL_TYPES: dict[object, str] = {
    Id: "uuid",
    UUID: "uuid",
    datetime: "timestamptz",
    int: "bigint",
    float: "float8",
    bool: "boolean",
    bytes: "bytea",
    Utf8: "bytea",
}
_FROM_TEXT: dict[object, str] = {bytes: "decode({}, 'base64')", Utf8: "convert_to({}, 'UTF8')"}
# Named parameters cost SQLite time in the square of their number.
_SQLITE_ROWS_AT_ONCE = 50


@cache
def columns(row: Any) -> dict[str, Any]:
    """Each field's type, without its `| None`."""
    return {
        f.name: Utf8 if f.type == Utf8 else (get_args(f.type) or [f.type])[0]
        for f in msgspec.structs.fields(row)
    }


def for_postgresql(given: Sequence[msgspec.Struct]) -> Iterator[Table]:
    """One delimited text for each column, which PostgreSQL reads faster than JSON or VALUES.

    A column whose values are all the same, as about half are, is sent and parsed only once.
    """
    selected, parameters = [], dict[str, object](given_rows=len(given))
    by_column = zip(*map(msgspec.structs.astuple, given), strict=True)
    for (name, kind), values in zip(columns(type(given[0])).items(), by_column, strict=True):
        value = f"%(given_{name})s"
        if values.count(values[0]) == len(values):
            parameters[f"given_{name}"] = values[0]
        else:
            text, separator, null = _delimited(kind, values)
            parameters |= {f"given_{name}": text, f"between_{name}": separator, f"no_{name}": null}
            value = f"unnest(string_to_array({value}, %(between_{name})s, %(no_{name})s))"
            value = _FROM_TEXT.get(kind, "{}").format(value)
        selected.append(f"CAST({value} AS {_POSTGRESQL_TYPES.get(kind, 'text')}) AS {name}")
    # The series gives the number of rows even if no column varies.
    yield f"SELECT {', '.join(selected)}, generate_series(1, %(given_rows)s)", parameters


def _delimited(kind: object, values: Sequence[Any]) -> tuple[str, str, str]:
    """The values as one text, its separator, and what stands for null in it."""
    if kind is Utf8:
        values = [value.decode() for value in values]
    elif kind in _POSTGRESQL_TYPES:
        return msgspec.json.encode(values).decode()[1:-1].replace('"', ""), ",", "null"
    whole = "".join(filter(None, values))
    unused = (mark for mark in map(chr, count(1)) if mark not in whole)
    separator, null = next(unused), next(unused)
    return separator.join([null if value is None else value for value in values]), separator, null


def for_sqlite(given: Sequence[msgspec.Struct]) -> Iterator[Table]:
    names = given[0].__struct_fields__
    selected = ", ".join(f"column{place} AS {name}" for place, name in enumerate(names, 1))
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
    return value.hex if isinstance(value, UUID) else value
