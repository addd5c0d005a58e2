"""The publish queue in the SQLite file of the embedded broker, whose table `message` it empties."""

import sqlite3
import threading
import time
import uuid
from collections.abc import Sequence
from datetime import datetime

from webhooks.publishing.task_queue import LEASE_SECONDS, MOST_BYTES, MOST_MESSAGES, NAME, Taken

POLL_SECONDS = 0.02

_CREATE = """
CREATE TABLE IF NOT EXISTS taken_publish (id TEXT PRIMARY KEY, raw BLOB, leased_until, eta);
CREATE INDEX IF NOT EXISTS taken_publish_lease ON taken_publish (leased_until);
CREATE INDEX IF NOT EXISTS taken_publish_eta ON taken_publish (eta);
"""
# A lease that ends later than any can was given while the clock ran ahead.
_DUE = """
SELECT id, raw FROM taken_publish
WHERE leased_until <= :now OR leased_until > :now + 2 * :lease OR eta <= :now LIMIT 1
"""
_NEW = "SELECT rowid, CAST(body AS BLOB) FROM message WHERE queue = :queue LIMIT 1"


class EmbeddedQueue:
    def __init__(self, path: str) -> None:
        self._lock = threading.Lock()
        self._file = sqlite3.connect(path, check_same_thread=False)
        # Like the broker itself, this outlives a killed process but may not outlive a power cut.
        self._file.execute("PRAGMA synchronous = OFF")
        self._file.executescript(_CREATE)

    def take(self) -> list[Taken]:
        taken: list[Taken] = []
        room = MOST_BYTES
        while len(taken) < MOST_MESSAGES and room > 0 and (message := self._take_one()):
            taken.append(message)
            room -= len(message.raw)
        return taken

    def _take_one(self) -> Taken | None:
        values = {"now": time.time(), "lease": LEASE_SECONDS, "queue": NAME}
        with self._lock, self._file as file:
            # Most calls find nothing, and then they take no write lock.
            if not any(file.execute(query, values).fetchall() for query in (_DUE, _NEW)):
                return None
            file.execute("BEGIN IMMEDIATE")
            if due := file.execute(_DUE, values).fetchone():
                taken = Taken(*due)
            elif new := file.execute(_NEW, values).fetchone():
                file.execute("DELETE FROM message WHERE rowid = ?", [new[0]])
                taken = Taken(str(uuid.uuid4()), new[1])
            else:
                return None
            lease = (*taken, time.time() + LEASE_SECONDS)
            file.execute("REPLACE INTO taken_publish VALUES (?, ?, ?, NULL)", lease)
        return taken

    def wait(self, seconds: float) -> None:
        time.sleep(min(seconds, POLL_SECONDS))

    def acknowledge(self, ids: list[str]) -> None:
        self._write("DELETE FROM taken_publish WHERE id = ?", [(id,) for id in ids])

    def retry(self, ids: list[str], after_seconds: int) -> None:
        rows = [(time.time() + after_seconds, id) for id in ids]
        self._write("UPDATE taken_publish SET leased_until = ? WHERE id = ?", rows)

    def schedule(self, id: str, eta: datetime) -> None:
        statement = "UPDATE taken_publish SET leased_until = NULL, eta = ? WHERE id = ?"
        self._write(statement, [(eta.timestamp(), id)])

    def _write(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        with self._lock, self._file as file:
            file.executemany(statement, rows)
