"""What we keep of an answer, as libcurl hands it over piece by piece."""

import re

# Of the headers, and of the body. A longer body is not read, which costs the connection.
KEPT_BYTES = 16 * 1024

_STATUS_LINE = re.compile(rb"HTTP/\S+\s+(\d{3})(?!\d)", re.IGNORECASE)
BLANK_LINES = (b"\r\n", b"\n")


class Response:
    def __init__(self) -> None:
        self.body = bytearray()
        self._headers = bytearray()
        self._retry_after = bytearray()
        self.clear()

    def clear(self) -> None:
        self.status: int | None = None
        self.headers_ended = False
        self._at_status_line = True
        self.body.clear()
        self._headers.clear()
        self._retry_after.clear()

    @property
    def final_status(self) -> int | None:
        """None until a status has come that is not an interim one, such as 100 Continue."""
        return self.status if self.status and self.status >= 200 else None

    @property
    def headers(self) -> bytes:
        """`Retry-After` comes first, so that it is never among what is cut off."""
        return bytes((self._retry_after + self._headers)[:KEPT_BYTES])

    def add_header_line(self, line: bytes) -> None:
        if self._at_status_line:
            self.clear()
            self._at_status_line = False
            if found := _STATUS_LINE.match(line):
                self.status = int(found[1])
        elif line in BLANK_LINES:
            self.headers_ended = self.final_status is not None
            self._at_status_line = not self.headers_ended
        else:
            kept = self._retry_after if line[:11].lower() == b"retry-after" else self._headers
            kept.extend(line[: KEPT_BYTES - len(kept)])

    def add_to_body(self, chunk: bytes) -> int | None:
        """Returns 0 to make libcurl stop reading."""
        self.body += chunk
        return 0 if len(self.body) > KEPT_BYTES else None
