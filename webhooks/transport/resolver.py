"""Name look-ups, off the sender's thread.

libcurl's own resolver has 20 threads, so a few slow names would time out everyone else's
requests. Here each host has at most one look-up running, on a thread of its own.
"""

import socket
import threading
import time
from collections.abc import Callable
from ipaddress import ip_address
from typing import NamedTuple

from webhooks.contract.addresses import Address

FOUND_SECONDS = 30
MISSING_SECONDS = 5
MOST_ADDRESSES = 16


def look_up(host: str) -> list[str]:
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


class _Answer(NamedTuple):
    addresses: tuple[Address, ...]
    expires: float


class Resolver:
    def __init__(self, on_answer: Callable[[], None]) -> None:
        self._on_answer = on_answer
        self._answers: dict[str, _Answer] = {}
        self._running: set[str] = set()
        self._next_sweep = 0.0

    def addresses(self, host: str) -> tuple[Address, ...] | None:
        """Empty if the name has none. None if it is being looked up: ask again on an answer."""
        now = time.monotonic()
        if now >= self._next_sweep:
            self._forget_expired(now)
        answer = self._answers.get(host)
        if answer and answer.expires > now:
            return answer.addresses
        if host not in self._running:
            self._running.add(host)
            threading.Thread(target=self._run, args=[host], name="look-up", daemon=True).start()
        return None

    def _forget_expired(self, now: float) -> None:
        self._next_sweep = now + FOUND_SECONDS
        # It walks a copy, because look-ups add their answers meanwhile.
        for host, answer in self._answers.copy().items():
            if answer.expires <= now:
                del self._answers[host]

    def _run(self, host: str) -> None:
        try:
            found = tuple(dict.fromkeys(map(ip_address, look_up(host))))[:MOST_ADDRESSES]
        except (OSError, ValueError):
            found = ()
        lifetime = FOUND_SECONDS if found else MISSING_SECONDS
        self._answers[host] = _Answer(found, time.monotonic() + lifetime)
        self._running.discard(host)
        self._on_answer()
