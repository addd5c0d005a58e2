"""A request as a receiver saw it."""

import json
import time
from dataclasses import dataclass
from io import BufferedIOBase
from typing import Any

from requests.structures import CaseInsensitiveDict


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    path: str  # with its query
    headers: CaseInsensitiveDict[str]
    body: bytes
    arrived_at: float  # Unix seconds
    connection: int  # 1 for the receiver's first
    server_name: str | None  # SNI
    tls_version: str | None
    tls_resumed: bool
    client_certificate: bytes | None  # DER

    @property
    def event_id(self) -> str:
        return self.headers["X-Webhook-Id"]

    def json(self) -> Any:
        return json.loads(self.body)


def read_headers(stream: BufferedIOBase) -> CaseInsensitiveDict[str] | None:
    """Read from after the request line to the blank line, or return None if the stream ends."""
    headers: CaseInsensitiveDict[str] = CaseInsensitiveDict()
    while (line := stream.readline()) != b"\r\n":
        if not line:
            return None
        name, _, value = line.decode("latin-1").partition(":")
        # A repeated header stays visible, joined as HTTP defines.
        headers[name] = f"{headers[name]}, {value.strip()}" if name in headers else value.strip()
    return headers


def read_request(stream: BufferedIOBase, **about_connection: Any) -> Request | None:
    """Read one whole HTTP/1.1 request, or return None if the client goes away first."""
    start = stream.readline().decode("latin-1")
    if (headers := read_headers(stream)) is None:
        return None
    length = int(headers.get("Content-Length", "0"))
    body = stream.read(length)
    if len(body) < length:
        return None
    method, path, _ = start.split(" ")
    return Request(method, path, headers, body, time.time(), **about_connection)
