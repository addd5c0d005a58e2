"""The table in a publisher's database, on which we may only SELECT and DELETE.

Each call is one round trip and one transaction, and leaves nothing set or locked. So it passes
through PgBouncer, and a reader that hangs or waits for our own database holds up no publisher.
"""

import time
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import psycopg2

from webhooks.publishing.accepting import MAX_BATCH_BYTES

# The rows that one read returns at most. While a long transaction keeps deleted rows from being
# vacuumed, each read has to pass them all, so a read that finds a backlog should take a lot of it.
MOST_ROWS = 5000
# It also stops after the row that reaches this size, and cuts a row off at this many characters.
MOST_BYTES = MAX_BATCH_BYTES

# The SQLSTATE classes whose messages quote no row: connections, a read-only server, logins, names
# and privileges, resources, locks and shutdowns.
_QUOTABLE = ("08", "25", "28", "3D", "3F", "42", "53", "55", "57")


class Unreadable(Exception):
    """The outbox cannot be read now. The message says why, and holds no password or event."""


class Row(NamedTuple):
    id: int
    fingerprint: str
    # When it was created, on our monotonic clock, so that the two machines' clocks may differ.
    created: float
    # Whether `text` is only the start of a far larger event.
    cut_off: bool
    text: bytes


class Table:
    def __init__(self, parameters: Mapping[str, object]) -> None:
        self._parameters = {"fallback_application_name": "payment-webhooks", **parameters}
        self._parameters["client_encoding"] = "UTF8"
        self._connection: Any = None
        # When the call that is in progress began, on the monotonic clock.
        self.busy_since: float | None = None

    def oldest(self) -> list[Row]:
        """The committed rows with the lowest ids.

        It always starts from the lowest, because a slow transaction can commit any id at any time.
        """
        rows, _ = self._run("read", most_rows=MOST_ROWS, most_bytes=MOST_BYTES)
        now = time.monotonic()
        return [
            Row(id, fingerprint, now - age, cut_off, bytes(text))
            for id, fingerprint, age, cut_off, text in rows
        ]

    def delete(self, rows: Sequence[Row]) -> int:
        """Return how many were still there. A new row that has one of their ids stays."""
        ids, fingerprints = [row.id for row in rows], [row.fingerprint for row in rows]
        return self._run("delete", ids=ids, fingerprints=fingerprints)[1]

    def comment(self) -> str:
        [(comment,)], _ = self._run("comment")
        return str(comment)

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
        self._connection = None

    def _run(self, name: str, **values: object) -> tuple[list[Any], int]:
        self.busy_since = time.monotonic()
        try:
            if self._connection is None:
                self._connection = psycopg2.connect(**self._parameters)
                self._connection.autocommit = True
            with self._connection.cursor() as cursor:
                cursor.execute(_statements(name), values)
                return cursor.fetchall() if cursor.description else [], cursor.rowcount
        except psycopg2.Error as error:
            # A new connection may reach a server that has been restarted or replaced.
            self.close()
            raise Unreadable(_reason(error)) from None
        finally:
            self.busy_since = None


@cache
def _statements(name: str) -> str:
    """PostgreSQL runs statements that are sent together as one transaction."""
    limits, fingerprint, statement = (
        (Path(__file__).parent / "sql" / f"{file}.sql").read_text()
        for file in ("limits", "fingerprint", name)
    )
    return limits + statement.format(fingerprint=fingerprint)


def _reason(error: psycopg2.Error) -> str:
    """An error with no SQLSTATE is libpq's own, and names the server and the user at most."""
    if error.pgcode and not error.pgcode.startswith(_QUOTABLE):
        return f"{type(error).__name__}, SQLSTATE {error.pgcode}"
    return str(error.diag.message_primary or error).strip().partition("\n")[0]
