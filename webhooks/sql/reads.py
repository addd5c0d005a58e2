"""Several SELECTs in one round trip to PostgreSQL."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar

import msgspec
from django.db import connection

from webhooks.sql import plans, statements
from webhooks.sql.backend import vendor

Row = TypeVar("Row", bound=msgspec.Struct)

_AS_JSON = """(
    SELECT CAST(json_strip_nulls(json_agg(found)) AS text) FROM ({select}) AS found ({names})
)"""


class Reads:
    """Gathers SELECTs, and runs them all when the rows of one are first asked for.

    PostgreSQL returns only one result for a round trip, so each SELECT becomes a column of JSON.
    A NULL is left out of it, so a field whose column can be NULL needs a default.
    """

    def __init__(self) -> None:
        self._waiting: list[str] = []
        self._values: dict[str, Any] = {}
        self._keep_plan = True
        self._results: list[str] = []

    def add(
        self, name: str, row: type[Row], given: statements.Given = None, **values: object
    ) -> Callable[[], list[Row]]:
        """Takes what `sql.fetch` takes, and returns a function that returns the rows."""
        if vendor() != "postgresql":
            return cache(partial(statements.fetch, name, row, given, **values))
        if not (texts := statements.texts_of(name, given, values)):
            return list
        [(select, parameters)] = texts
        # Each SELECT's parameters get names of their own.
        prefix = f"read_{len(self._waiting)}_"
        self._values |= {prefix + key: value for key, value in parameters.items()}
        names = ", ".join(f'"{field}"' for field in row.__struct_fields__)
        self._waiting.append(
            _AS_JSON.format(select=select.replace("%(", f"%({prefix}"), names=names)
        )
        self._keep_plan &= name in plans.KEPT
        return partial(self._rows, len(self._results) + len(self._waiting) - 1, row)

    def _rows(self, position: int, row: type[Row]) -> list[Row]:
        if position >= len(self._results):
            select = f"SELECT {', '.join(self._waiting)}"
            if self._keep_plan:
                select = plans.call_of(select, self._values)
            with connection.cursor() as cursor:
                cursor.execute(select, self._values)
                self._results += cursor.fetchone()
            self._waiting, self._values, self._keep_plan = [], {}, True
        return msgspec.json.decode(self._results[position] or "[]", type=list[row])  # type: ignore[valid-type]
