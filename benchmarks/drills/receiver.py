"""The merchants' server in a drill: TLS, one answer time, and a log of what arrived."""

import asyncio
import json
import ssl
import sys
import time
from contextlib import closing, suppress
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from testbed import Authority, Process
from testbed.ports import free_port
from testbed.request import read_headers
from testbed.stack import CHECKOUT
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
    """One event loop in a process of its own.

    With a thread for each connection, or beside the load's threads, it would wait so long for the
    interpreter that answers really would take over 5 s.
    """

    def __init__(self, ca: Authority) -> None:
        super().__init__()
        self._ca, self._port = ca, free_port()
        self._arrivals: list[Arrival] = []
        self._unfinished_line = b""

    def url(self, path: str) -> str:
        return f"https://127.0.0.1:{self._port}{path}"

    def arrivals(self) -> list[Arrival]:
        *lines, self._unfinished_line = (self._unfinished_line + self._log.read()).split(b"\n")
        self._arrivals += [Arrival(*json.loads(line)) for line in lines]
        return self._arrivals.copy()

    def _open(self) -> None:
        folder = self._make_folder()
        certificate, log = folder / "certificate.pem", folder / "arrivals"
        self._ca.issue().private_key_and_cert_chain_pem.write_to_path(certificate)
        command = [sys.executable, "-m", __name__, certificate, log, str(self._port)]
        process = Process("receiver", command, folder / "errors", cwd=CHECKOUT)
        self._cleanup.callback(process.kill)
        process.wait_ready(log.exists)
        self._log = self._cleanup.enter_context(log.open("rb"))


async def _listen(certificate: str, log_path: str, port: str) -> None:
    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(asyncio.IncompleteReadError, OSError):
            while True:
                log.write(json.dumps(await _read(reader)).encode() + b"\n")
                await asyncio.sleep(ANSWER_SECONDS)
                writer.write(_ANSWER)

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    server = await asyncio.start_server(serve, "127.0.0.1", int(port), ssl=tls, backlog=_BACKLOG)
    with Path(log_path).open("wb", buffering=0) as log:
        await server.serve_forever()


async def _read(reader: asyncio.StreamReader) -> Arrival:
    _, _, lines = (await reader.readuntil(b"\r\n\r\n")).partition(b"\r\n")
    headers = read_headers(BytesIO(lines))
    assert headers is not None
    body = json.loads(await reader.readexactly(int(headers["Content-Length"])))
    return Arrival(time.time(), headers["X-Webhook-Id"], body["data"]["payment_id"])


if __name__ == "__main__":
    asyncio.run(_listen(*sys.argv[1:]))
