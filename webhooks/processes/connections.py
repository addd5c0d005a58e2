"""Limits on one HTTP connection, so that a slow or careless client costs a socket and no more.

uvicorn has no limit on a request's headers, and waits for ever for a request or a reader.
"""

import asyncio
import math
import time
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from webhooks.http import problems

# Longer than a load balancer's usual 60 s, so that it never reuses a socket as we close it.
IDLE_SECONDS = 75
HEADERS_SECONDS = 10
BODY_SECONDS = 30
# For how long a client may read nothing of its answer.
UNREAD_SECONDS = 30
MAX_HEADER_BYTES = 64 * 1024
CHECK_SECONDS = 1


class LimitedConnection(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._read_by, self._write_by = time.monotonic() + IDLE_SECONDS, math.inf
        # None while the body is being read.
        self._header_bytes: int | None = 0
        self._check()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._header_bytes is not None and self._read_by != math.inf:
            self._header_bytes += len(data)
            if self._header_bytes > MAX_HEADER_BYTES:
                self._refuse(431, f"The headers are over {MAX_HEADER_BYTES:,} bytes.")

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._read_by = time.monotonic() + HEADERS_SECONDS

    def on_headers_complete(self) -> None:
        super().on_headers_complete()
        self._read_by, self._header_bytes = time.monotonic() + BODY_SECONDS, None

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self._read_by, self._header_bytes = math.inf, 0

    def pause_writing(self) -> None:
        super().pause_writing()
        self._write_by = time.monotonic() + UNREAD_SECONDS

    def resume_writing(self) -> None:
        super().resume_writing()
        self._write_by = math.inf

    def send_400_response(self, msg: str) -> None:
        if self._header_bytes is None:
            self._refuse(400, "body: was cut short or wrongly chunked. Send it again.", "body")
        else:
            self._refuse(400, "The request is malformed.")

    def _check(self) -> None:
        if self not in self.connections:
            return
        now = time.monotonic()
        # uvicorn's own idle timer is cancelled by any byte, even one that starts no request.
        between_requests = self.cycle is not None and self.cycle.response_complete
        if between_requests and self._read_by == math.inf and not self.timeout_keep_alive_task:
            self._read_by = now + IDLE_SECONDS
        if now > min(self._read_by, self._write_by):
            self.transport.abort()
        else:
            self.loop.call_later(CHECK_SECONDS, self._check)

    def _refuse(self, status: int, detail: str, field: str = "") -> None:
        if not self.transport.is_closing():
            problem: Any = problems.problem(status, detail, field)
            problem["Content-Length"], problem["Connection"] = len(problem.content), "close"
            line = f"HTTP/1.1 {status} {problem.reason_phrase}\r\n"
            self.transport.write(line.encode() + problem.serialize())
            self.transport.close()
