"""Sending an answer's head and the start of its body in one packet.

uvicorn writes them one after the other. That is two system calls and wakes the client twice, which
is a tenth of what a publish costs.
"""

import asyncio
from typing import Any


class HeldHead:
    """A transport that keeps back the write that follows `hold`, until the next one or `flush`."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._holding, self._head = False, b""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def hold(self) -> None:
        self._holding = True

    def write(self, data: bytes) -> None:
        if self._holding:
            self._holding, self._head = False, data
        else:
            head, self._head = self._head, b""
            self._transport.write(head + data)

    def flush(self) -> None:
        """For an answer that has no body."""
        if self._head:
            self.write(b"")

    def close(self) -> None:
        self.flush()
        self._transport.close()
