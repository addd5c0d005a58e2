"""The publish queue in the SQLite file of the embedded broker, whose table `message` it empties."""

import sqlite3
import threading
import time
import uuid
from datetime import datetime

from webhooks.publishing.task_queue import LEASE_SECONDS, NAME, Taken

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

    def take(self) -> Taken | None:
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

    def acknowledge(self, taken: Taken) -> None:
        self._write("DELETE FROM taken_publish WHERE id = ?", taken.id)

    def retry(self, taken: Taken, after_seconds: int) -> None:
        ends = time.time() + after_seconds
        self._write("UPDATE taken_publish SET leased_until = ? WHERE id = ?", ends, taken.id)

    def schedule(self, taken: Taken, eta: datetime) -> None:
        statement = "UPDATE taken_publish SET leased_until = NULL, eta = ? WHERE id = ?"
        self._write(statement, eta.timestamp(), taken.id)

    def _write(self, statement: str, *values: object) -> None:
        with self._lock, self._file as file:
            file.execute(statement, values)
