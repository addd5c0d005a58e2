"""The publish queue in the SQLite file of the embedded broker, whose table `message` it empties.

The reader is the worker that has locked a file beside it. A taken message's `rowid` is its position
in the queue.
"""

import fcntl
import sqlite3
import time
import uuid
from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path
from typing import Any

from webhooks.publishing.task_queue import MOST_BYTES, MOST_MESSAGES, NAME, Taken

# SQLite cannot tell us of a new message, so we look this often.
POLL_SECONDS = 0.02

_CREATE = """
CREATE TABLE IF NOT EXISTS taken_publish (id TEXT PRIMARY KEY, raw BLOB, eta);
CREATE INDEX IF NOT EXISTS taken_publish_eta ON taken_publish (eta);
"""
_LEFT = "SELECT rowid, id, raw FROM taken_publish WHERE rowid > ? AND eta IS NULL ORDER BY rowid"
_DUE = "SELECT id, raw FROM taken_publish WHERE eta <= ? ORDER BY eta"
_NEW = "SELECT rowid, CAST(body AS BLOB) FROM message WHERE queue = ? ORDER BY rowid"
_APPEND = """
REPLACE INTO taken_publish (rowid, id, raw)
SELECT max(?, coalesce(max(rowid), 0)) + 1, ?, ? FROM taken_publish
"""


class EmbeddedQueue:
    def __init__(self, path: str) -> None:
        with ExitStack() as opened:
            self._reader_lock = opened.enter_context(Path(f"{path}-reader").open("w"))
            self._file = opened.enter_context(closing(sqlite3.connect(path)))
            # Like the broker itself, this outlives a killed process but perhaps not a power cut.
            self._file.execute("PRAGMA synchronous = OFF")
            self._file.executescript(_CREATE)
            self._opened = opened.pop_all()
        self._position = 0

    def take(self) -> Taken | None:
        try:
            fcntl.flock(self._reader_lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return None
        taken, room = Taken({}, started_over=self._position == 0), MOST_BYTES
        with self._file:
            while len(taken.messages) < MOST_MESSAGES and room > 0 and (found := self._next()):
                self._position, id, taken.messages[id] = found
                room -= len(taken.messages[id])
        return taken

    def _next(self) -> tuple[int, str, bytes] | None:
        """What an earlier reader left comes first, then what is due, and then new messages."""
        left: tuple[int, str, bytes] | None = self._first(_LEFT, self._position)
        if left:
            return left
        if due := self._first(_DUE, time.time()):
            id, raw = due
        elif new := self._first(_NEW, NAME):
            self._file.execute("DELETE FROM message WHERE rowid = ?", [new[0]])
            id, raw = str(uuid.uuid4()), new[1]
        else:
            return None
        self._file.execute(_APPEND, [self._position, id, raw])
        return self._next()

    def _first(self, query: str, value: object) -> Any:
        return self._file.execute(f"{query} LIMIT 1", [value]).fetchone()

    def read_again(self, ids: list[str]) -> dict[str, bytes]:
        found = (self._first("SELECT id, raw FROM taken_publish WHERE id = ?", id) for id in ids)
        return dict(filter(None, found))

    def wait(self, seconds: float) -> None:
        time.sleep(min(seconds, POLL_SECONDS))

    def acknowledge(self, ids: list[str]) -> None:
        with self._file as file:
            file.executemany("DELETE FROM taken_publish WHERE id = ?", [(id,) for id in ids])

    def schedule(self, id: str, eta: datetime) -> None:
        with self._file as file:
            file.execute("UPDATE taken_publish SET eta = ? WHERE id = ?", [eta.timestamp(), id])

    def close(self) -> None:
        self._opened.close()
