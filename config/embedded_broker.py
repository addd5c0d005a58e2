"""A Celery broker in a SQLite file, for running without Redis.

kombu's own serverless transports do not fit: `memory://` stays inside one process, and
`filesystem://` lets a worker read a half-written message.
"""

import sqlite3
import threading
from queue import Empty
from typing import Any

from kombu.transport import virtual
from kombu.utils import json


class Channel(virtual.Channel):
    def __init__(self, connection: Any, **options: Any) -> None:
        super().__init__(connection, **options)
        path = connection.client.transport_options["path"]
        self._lock = threading.Lock()
        self._file = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        # Nearly all messages only start work that is in the database, so none gets an fsync.
        self._run("PRAGMA synchronous = OFF")
        self._run("CREATE TABLE IF NOT EXISTS message (queue TEXT, body TEXT)")

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            return self._file.execute(statement, values).fetchall()

    def _put(self, queue: str, message: dict[str, Any], **options: Any) -> None:
        self._run("INSERT INTO message VALUES (?, ?)", queue, json.dumps(message))

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        oldest = self._run("SELECT rowid, body FROM message WHERE queue = ? LIMIT 1", queue)
        for row in oldest:
            if self._run("DELETE FROM message WHERE rowid = ? AND body = ? RETURNING 1", *row):
                return json.loads(row[1])
        raise Empty

    def _size(self, queue: str) -> int:
        return int(self._run("SELECT count(*) FROM message WHERE queue = ?", queue)[0][0])

    def _purge(self, queue: str) -> int:
        return len(self._run("DELETE FROM message WHERE queue = ? RETURNING 1", queue))


class Transport(virtual.Transport):
    Channel = Channel
    driver_type = driver_name = "embedded"
    polling_interval = 0.02
    connection_errors = (*virtual.Transport.connection_errors, sqlite3.OperationalError)
