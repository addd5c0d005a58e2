"""Keeping the plans of the statements that run for every group of events.

Planning one takes PostgreSQL several times as long as running it on a few rows. So each is prepared
once for each connection. A pooler would send the next transaction to a server connection that lacks
it, so through a pooler they are planned each time.
"""

import re
from datetime import datetime
from typing import Any
from weakref import WeakKeyDictionary

from django.db import connection
from psycopg2.extensions import AsIs

# Only statements whose best plan does not depend on their values belong here.
KEPT = frozenset(
    {
        "catalogue/types",
        "deliveries/ends_of_line",
        "deliveries/insert_deliveries",
        "deliveries/settle",
        "dispatch/committed",
        "dispatch/from_marks",
        "dispatch/load",
        "dispatch/lock_health",
        "history/count_partitions",
        "history/insert_keys",
        "keys/writing_state",
        "publishing/count_accepted",
        "publishing/insert_events",
        "publishing/routes",
        "publishing/valid_keys",
        "reporting/add_tallies",
        "reporting/count_attempts",
    }
)
# A statement has a form for each day, and for each set of columns that vary. A connection keeps no
# more than this many.
MOST = 200

# PostgreSQL works out the type of any other parameter from its place.
_TYPES = {int: "bigint", datetime: "timestamptz"}
_PARAMETER = re.compile(r"%\((\w+)\)s")

# For each connection, the call that stands for each statement. None if it goes through a pooler.
_calls: WeakKeyDictionary[Any, dict[tuple[str, object], str] | None] = WeakKeyDictionary()


def call_of(statement: str, values: dict[str, Any]) -> str:
    """What runs this statement by its kept plan, given the same values."""
    if (driver := connection.connection) is None:
        connection.ensure_connection()
        driver = connection.connection
    if driver not in _calls:
        _calls[driver] = {} if _is_direct(driver) else None
    if (calls := _calls[driver]) is None:
        return statement
    key = statement, values.get("day")
    if key not in calls and len(calls) < MOST:
        # The driver's own cursor, since this must not wait in a pipeline that may never be sent.
        with connection.wrap_database_errors, driver.cursor() as cursor:
            name = f"kept_{len(calls)}"
            calls[key] = _prepare(cursor, name, statement, values)
    return calls.get(key, statement)


def _is_direct(driver: Any) -> bool:
    """A pooler gives its clients a process id of its own making."""
    with connection.wrap_database_errors, driver.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        return bool(cursor.fetchone()[0] == driver.info.backend_pid)


def _prepare(cursor: Any, name: str, statement: str, values: dict[str, Any]) -> str:
    # A day is written into the statement, since it chooses the partitions that are planned.
    names = sorted(set(_PARAMETER.findall(statement)) - {"day"})
    numbered = {name: AsIs(f"${number}") for number, name in enumerate(names, 1)}
    types = ", ".join(_TYPES.get(type(values[name]), "unknown") for name in names)
    cursor.execute(f"PREPARE {name}({types}) AS {statement}", values | numbered)
    return f"EXECUTE {name}({', '.join(f'%({name})s' for name in names)})"
