"""Limits on HTTP connections, so that a slow or careless client costs a socket and no more.

uvicorn waits for ever for a request, or for a client to read its answer. So `LimitedConnection`
stands between each socket and uvicorn. It talks to uvicorn only as asyncio would, and learns from
`reporting_answers` when a request has been answered.
"""

import asyncio
import logging
import math
import resource
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from webhooks.http import problems
from webhooks.processes.django_threads import Disconnected, Receive, Scope, Send, pieces
from webhooks.processes.held_head import HeldHead
from webhooks.processes.request_reader import BadRequest, Expecting, RequestReader

App = Callable[[Scope, Receive, Send], Awaitable[None]]

# A load balancer answers 502 if we close a connection as it reuses it. Google's keeps one idle for
# 600 s, which is the longest of the usual ones.
IDLE_SECONDS = 620
# From a request's first byte to the end of its headers. No other limit here is shorter.
HEADERS_SECONDS = 10
# From the end of the headers to the end of the body.
BODY_SECONDS = 30
# For how long a client may read nothing of its answer.
UNREAD_SECONDS = 30
# The share of the open-file limit that clients may fill. The rest is for the database and files.
CLIENTS_SHARE = 0.75

logger = logging.getLogger(__name__)

# This process's connections, and those among them that are idle, the longest idle first.
_open: set["LimitedConnection"] = set()
_idle: OrderedDict["LimitedConnection", None] = OrderedDict()


class LimitedConnection(asyncio.Protocol):
    def __init__(self, app_state: dict[str, Any], **options: Any) -> None:
        # uvicorn copies `app_state` into each request's `scope["state"]`.
        state = app_state | {"connection": self}
        self._uvicorn: asyncio.Protocol = HttpToolsProtocol(app_state=state, **options)
        self._reader = RequestReader()
        self._answered = 0
        self._read_by = self._write_by = math.inf

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.Transport", transport)
        self.answers = HeldHead(self._transport)
        self._uvicorn.connection_made(cast("asyncio.Transport", self.answers))
        _open.add(self)
        most_files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        if _idle and len(_open) > most_files * CLIENTS_SHARE:
            longest_idle, _ = _idle.popitem(last=False)
            longest_idle._transport.close()
        self._set_read_deadline()
        self._enforce_deadlines()

    def connection_lost(self, error: Exception | None) -> None:
        _open.discard(self)
        _idle.pop(self, None)
        self._timer.cancel()
        self._uvicorn.connection_lost(error)

    def data_received(self, data: bytes) -> None:
        before = self._reader.finished, self._reader.expecting
        try:
            ready = self._reader.read(data)
        except BadRequest as refusal:
            self._refuse(refusal, turn=before[0])
            return
        if (self._reader.finished, self._reader.expecting) != before:
            self._set_read_deadline()
            self._invite_body()
        if ready:
            self._uvicorn.data_received(ready)

    def eof_received(self) -> None:
        if self._reader.expecting is not Expecting.REQUEST:
            self._refuse(self._reader.unfinished(), turn=self._reader.finished)

    def pause_writing(self) -> None:
        self._write_by = time.monotonic() + UNREAD_SECONDS
        self._uvicorn.pause_writing()

    def resume_writing(self) -> None:
        self._write_by = math.inf
        self._uvicorn.resume_writing()

    def has_whole_request(self) -> bool:
        """Whether the request whose turn it is has arrived to its end."""
        return self._answered < self._reader.finished

    def request_answered(self) -> None:
        self.answers.flush()
        self._answered += 1
        if self._transport.is_closing():
            # The client may never read what is left of the answer.
            self._write_by = time.monotonic() + UNREAD_SECONDS
        elif self._reader.expecting is Expecting.REQUEST:
            self._set_read_deadline()
        else:
            self._invite_body()

    def _invite_body(self) -> None:
        """Answer `Expect: 100-continue` in its turn, even if the request is going to be refused.

        Java 17's client hangs if it gets a refusal instead. Other clients then may or may not send
        the body, so we could not tell it from their next request.
        """
        reader = self._reader
        waiting = reader.wants_continue and reader.expecting is Expecting.BODY
        if waiting and self._answered == reader.finished:
            reader.wants_continue = False
            self._transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def _set_read_deadline(self) -> None:
        _idle.pop(self, None)
        if self._reader.expecting is Expecting.HEADERS:
            seconds: float = HEADERS_SECONDS
        elif self._reader.expecting is Expecting.BODY:
            seconds = BODY_SECONDS
        elif self.has_whole_request():
            seconds = math.inf  # The client is waiting for us.
        else:
            seconds = IDLE_SECONDS
            _idle[self] = None
        self._read_by = time.monotonic() + seconds

    def _enforce_deadlines(self) -> None:
        seconds_left = min(self._read_by, self._write_by) - time.monotonic()
        if seconds_left <= 0:
            self._transport.abort()
            return
        # A deadline that is set meanwhile cannot pass before this look, so it needs no new timer.
        wait = min(seconds_left, HEADERS_SECONDS)
        self._timer = asyncio.get_running_loop().call_later(wait, self._enforce_deadlines)

    def _refuse(self, refusal: BadRequest, turn: int) -> None:
        """Close the connection. `turn` is how many requests came before the refused one."""
        logger.warning("Invalid HTTP request: %s", refusal.detail)
        # Out of turn, the client would take the refusal for another request's answer.
        if self._answered == turn:
            problem: Any = problems.problem(refusal.status, refusal.detail, refusal.field)
            problem["Content-Length"], problem["Connection"] = len(problem.content), "close"
            line = f"HTTP/1.1 {refusal.status} {problem.reason_phrase}\r\n"
            self._transport.write(line.encode() + problem.serialize())
        self._transport.close()


def reporting_answers(application: App) -> App:
    """Wrap an ASGI application, so that a request's connection knows when it has been answered."""

    async def reporting(scope: Scope, receive: Receive, send: Send) -> None:
        connection: LimitedConnection = scope["state"]["connection"]

        async def send_and_report(message: dict[str, Any]) -> None:
            if message["type"] == "http.response.start":
                connection.answers.hold()
                await send(message)
            elif message.get("more_body"):
                await send(message)
            elif connection.has_whole_request():
                await send(message)
                connection.request_answered()
            else:
                # uvicorn may close the socket when the answer ends. Doing so with part of the body
                # unread resets the connection, and a client or proxy can then lose our answer.
                await send(message | {"more_body": True})
                connection.request_answered()
                with suppress(Disconnected):
                    async for _ in pieces(receive):
                        pass
                await send({"type": "http.response.body"})

        await application(scope, receive, send_and_report)

    return reporting
