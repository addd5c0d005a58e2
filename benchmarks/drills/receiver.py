"""The merchants' server in a drill: TLS, one answer time, and a log of what arrived."""

import asyncio
import json
import socket
import ssl
import threading
import time
from contextlib import closing, suppress
from io import BytesIO
from typing import NamedTuple

from testbed import Authority
from testbed.request import read_headers
from testbed.throwaway import Throwaway

# So that every fault finds requests in flight.
ANSWER_SECONDS = 0.75
_BACKLOG = 4096
_ANSWER = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"


class Arrival(NamedTuple):
    """A line of the receiver's log."""

    at: float
    event_id: str
    payment_id: str


class Receiver(Throwaway):
    """One event loop. Catching up opens thousands of connections, and with a thread for each,
    as in the testbed's receiver, answers really do take over 5 s.
    """

    def __init__(self, ca: Authority) -> None:
        super().__init__()
        self._arrivals: list[Arrival] = []
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        ca.issue().configure_cert(self._tls)
        self._closing = threading.Event()

    def url(self, path: str) -> str:
        return f"https://127.0.0.1:{self._port}{path}"

    def arrivals(self) -> list[Arrival]:
        return self._arrivals.copy()

    def _open(self) -> None:
        listener = socket.create_server(("127.0.0.1", 0))
        self._port = listener.getsockname()[1]
        thread = threading.Thread(target=asyncio.run, args=[self._listen(listener)], daemon=True)
        thread.start()
        self._cleanup.callback(thread.join)
        self._cleanup.callback(self._closing.set)

    async def _listen(self, on: socket.socket) -> None:
        server = await asyncio.start_server(self._serve, sock=on, ssl=self._tls, backlog=_BACKLOG)
        with closing(server):
            await asyncio.to_thread(self._closing.wait)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(asyncio.IncompleteReadError, OSError):
            while True:
                _, _, lines = (await reader.readuntil(b"\r\n\r\n")).partition(b"\r\n")
                headers = read_headers(BytesIO(lines))
                assert headers is not None
                body = json.loads(await reader.readexactly(int(headers["Content-Length"])))
                event_id, payment_id = headers["X-Webhook-Id"], body["data"]["payment_id"]
                self._arrivals.append(Arrival(time.time(), event_id, payment_id))
                await asyncio.sleep(ANSWER_SECONDS)
                writer.write(_ANSWER)
