"""Reading a connection's requests ahead of uvicorn, and writing each again in a form that it reads.

uvicorn parses with httptools, which stops at the headers of a request that offers an upgrade, as
Java's client and `curl --http2` do. uvicorn then calls the body empty, and parses it as the next
request. It also adds a chunked body's trailers to the headers, and limits the size of neither.
So the offer and the trailers are left out here, and only well-formed requests are passed on.
"""

from enum import Enum, auto

import httptools

from webhooks.http.json_body import CUT_SHORT

# The request line and the headers together. Trailers have the same limit.
MAX_HEADER_BYTES = 64 * 1024


class Expecting(Enum):
    REQUEST = auto()
    HEADERS = auto()
    BODY = auto()


class BadRequest(Exception):
    def __init__(self, status: int, detail: str, field: str = "") -> None:
        super().__init__(detail)
        self.status, self.detail, self.field = status, detail, field


class RequestReader:
    """httptools calls the `on_` methods while it parses."""

    def __init__(self) -> None:
        self.expecting = Expecting.REQUEST
        # How many requests have been read to their end.
        self.finished = 0
        # Whether the current request has `Expect: 100-continue`, which is the caller's to answer.
        self.wants_continue = False
        self._parser = httptools.HttpRequestParser(self)
        self._output: list[bytes] = []
        # Bytes that the parser holds while it waits for the end of the headers or trailers.
        self._held_bytes = 0
        self._start_request()

    def read(self, data: bytes) -> bytes:
        """Take the next bytes from the client, and return those that are ready for uvicorn."""
        self._held_bytes += len(data)
        while data:
            data = self._parse(data)
        _limit_headers(self._held_bytes)
        ready = b"".join(self._output)
        self._output.clear()
        return ready

    def unfinished(self) -> BadRequest:
        """The refusal for a request that cannot be read any further."""
        if self.expecting is Expecting.BODY:
            return BadRequest(400, f"body: {CUT_SHORT}", "body")
        return BadRequest(400, "The request is malformed.")

    def on_message_begin(self) -> None:
        self.expecting = Expecting.HEADERS
        self._start_request()

    def on_url(self, part: bytes) -> None:
        self._target += part

    def on_header(self, name: bytes, value: bytes) -> None:
        if self.expecting is Expecting.BODY:  # a trailer
            return
        name = name.lower()
        if name == b"transfer-encoding":
            if value.strip().lower() != b"chunked":
                field = "Transfer-Encoding"
                raise BadRequest(400, f"{field}: must be chunked, with no compression.", field)
            self._chunked = True
        elif name == b"expect":
            understands = self._parser.get_http_version() != "1.0"
            self.wants_continue = understands and value.strip().lower() == b"100-continue"
        if name not in (b"upgrade", b"expect"):
            self._header_lines.append(b"%b:%b\r\n" % (name, value))

    def on_headers_complete(self) -> None:
        # The parser takes every CONNECT for an upgrade, and uvicorn fails on a URL with no path.
        if self._parser.get_method() == b"CONNECT" or not httptools.parse_url(self._target).path:
            raise self.unfinished()
        if not self._parser.should_upgrade():
            head = self._head()
            _limit_headers(len(head))
            self._output.append(head)
            self.expecting, self._held_bytes = Expecting.BODY, 0

    def on_body(self, part: bytes) -> None:
        self._output.append(b"%x\r\n%b\r\n" % (len(part), part) if self._chunked else part)
        self._held_bytes = 0

    def on_message_complete(self) -> None:
        if self._parser.should_upgrade():
            return
        if self._chunked:
            self._output.append(b"0\r\n\r\n")
        self.expecting, self._held_bytes, self.wants_continue = Expecting.REQUEST, 0, False
        self.finished += 1

    def _parse(self, data: bytes) -> bytes:
        """Return what is still to be parsed."""
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            # Start the request again without its offer, so that the parser goes on to the body.
            body_start: int = upgrade.args[0]
            again = self._head() + data[body_start:]
            self._parser = httptools.HttpRequestParser(self)
            return again
        except httptools.HttpParserError as error:
            # httptools wraps what an `on_` method raises.
            ours = error.__context__
            raise (ours if isinstance(ours, BadRequest) else self.unfinished()) from None
        return b""

    def _start_request(self) -> None:
        self._target = b""
        self._header_lines: list[bytes] = []
        self._chunked = False

    def _head(self) -> bytes:
        method, version = self._parser.get_method(), self._parser.get_http_version().encode()
        headers = b"".join(self._header_lines)
        return b"%b %b HTTP/%b\r\n%b\r\n" % (method, self._target, version, headers)


def _limit_headers(size: int) -> None:
    if size > MAX_HEADER_BYTES:
        raise BadRequest(431, f"The headers are over {MAX_HEADER_BYTES:,} bytes.")
