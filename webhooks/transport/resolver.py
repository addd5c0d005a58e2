"""The addresses of the names that we send to, and whose fault it is when a name has none.

libcurl's own resolver has 20 threads, so a few slow names would time out everyone else's
requests. Here a name in use is refreshed in the background, and keeps its last addresses when a
look-up fails. Only the answer that there is no such name takes them away at once.
"""

import logging
import math
import random
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import ip_address

from webhooks.contract.addresses import Address
from webhooks.transport import diagnosis
from webhooks.transport.look_ups import Kind, LookUps
from webhooks.transport.resolver_check import ResolverCheck

# Addresses are used for this long with no waiting.
FOUND_SECONDS = 60
# A use refreshes them from a random point between these shares of that time. With a fixed one, the
# thousands of names that are looked up after a start would always be refreshed together.
REFRESH_FROM = (0.4, 0.8)
# A name that got no addresses is not looked up again for this long.
MISSING_SECONDS = 5
# A look-up that takes longer counts as failing, so requests go on with the last addresses. It is
# also the wait after a name's first failure, which may be one lost packet, before the second try.
PATIENCE_SECONDS = 1.0
# The last addresses outlive failed look-ups for this long, the least that RFC 8767 advises.
LAST_ADDRESSES_SECONDS = 24 * 3600
# A name that nobody has needed for this long is forgotten.
UNUSED_SECONDS = 3600
# More addresses than these could not be tried within one attempt.
MOST_ADDRESSES = 16

# Failures are taken as ours when at least this many names have them at once.
LEAST_FAILING = 2
# Those names must also be this share of the names that were looked up recently.
LEAST_FAILING_SHARE = 0.1
# How far back "recently" goes.
RECENT_SECONDS = 300
# Counting them walks every name, so a count stands for this long.
RECOUNT_SECONDS = 0.25
# After failing for this long a name is blamed whatever else fails, so that one which is broken for
# good reaches its dead letters. An outage of ours is limited to the same time.
LONGEST_EXCUSE_SECONDS = 2 * 3600
# While the fault is ours, the log says so this often.
LOG_SECONDS = 60

# These errors are answers: the name does not exist, or has no address.
_NO_SUCH_NAME = {socket.EAI_NONAME, socket.EAI_NODATA}

logger = logging.getLogger(__name__)


def look_up(host: str) -> list[str]:
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


def _answer_for(host: str) -> tuple[Address, ...] | None:
    """Empty if the name has no address, and None if the look-up failed."""
    try:
        return tuple(dict.fromkeys(map(ip_address, look_up(host))))[:MOST_ADDRESSES]
    except ValueError:  # It cannot be spelt in DNS.
        return ()
    except OSError as error:
        return None if error.errno and error.errno not in _NO_SUCH_NAME else ()


@dataclass(slots=True)
class _Name:
    """Its times are on the monotonic clock."""

    addresses: tuple[Address, ...] = ()
    answered_at: float | None = None
    # Until then `addresses` is given out with no waiting, even if it is empty.
    valid_until: float = -math.inf
    asked_at: float = -math.inf
    # It is infinite while a look-up is under way.
    ask_again_at: float = -math.inf
    failing_since: float | None = None

    @property
    def being_looked_up(self) -> bool:
        return self.ask_again_at == math.inf

    @property
    def kind(self) -> Kind:
        if self.failing_since is not None:
            return Kind.FAILED
        return Kind.NEW if self.answered_at is None else Kind.ANSWERED

    def note_answer(self, addresses: tuple[Address, ...], now: float) -> None:
        self.addresses, self.answered_at, self.failing_since = addresses, now, None
        self.valid_until = now + (FOUND_SECONDS if addresses else MISSING_SECONDS)
        refresh_at = now + FOUND_SECONDS * random.uniform(*REFRESH_FROM)  # noqa: S311
        self.ask_again_at = refresh_at if addresses else self.valid_until

    def note_failure(self, now: float) -> None:
        if self.answered_at is not None and now - self.answered_at > LAST_ADDRESSES_SECONDS:
            self.addresses = ()
        if self.failing_since is None:
            self.failing_since, self.ask_again_at = self.asked_at, now + PATIENCE_SECONDS
        else:
            self.valid_until = self.ask_again_at = now + MISSING_SECONDS


class Resolver:
    """Only one thread may use it. `on_answer` tells that thread to call `take_answered`."""

    def __init__(self, on_answer: Callable[[], None]) -> None:
        self._names: dict[str, _Name] = {}
        self._look_ups = LookUps(_answer_for, on_answer)
        self._check = ResolverCheck(lambda host: _answer_for(host) is not None)
        self._next_sweep = self._next_count = self._next_log = self._many_failed_at = -math.inf

    def addresses(self, host: str) -> tuple[Address, ...] | None:
        """Empty if there are none. None means to ask again, on an answer or else in a moment."""
        now = time.monotonic()
        if now >= self._next_sweep:
            self._forget_unused(now)
        name = self._names.get(host) or self._names.setdefault(host, _Name())
        if now >= name.ask_again_at:
            name.asked_at, name.ask_again_at = now, math.inf
            self._look_ups.add(host, name.kind)
        if now < name.valid_until:
            return name.addresses
        if name.failing_since is None:
            if now - name.asked_at < PATIENCE_SECONDS:
                return None
            name.failing_since = name.asked_at
        if name.addresses:
            return name.addresses
        self._check.run_unless_passed_since(name.failing_since)
        return None

    def take_answered(self) -> list[str]:
        """The hosts whose look-ups have ended since the last call."""
        hosts = []
        for host, addresses in self._look_ups.take_results():
            hosts.append(host)
            if addresses is None:
                self._names[host].note_failure(time.monotonic())
            else:
                self._names[host].note_answer(addresses, time.monotonic())
        return hosts

    def diagnose(self, host: str) -> diagnosis.Diagnosis:
        """Why `addresses` has just given none for this host."""
        name, now = self._names[host], time.monotonic()
        if name.failing_since is None and not name.being_looked_up:
            return diagnosis.no_such_name(host)
        since = name.asked_at if name.failing_since is None else name.failing_since
        if now - since >= LONGEST_EXCUSE_SECONDS or not self._our_fault(host, since, now):
            return diagnosis.failed_look_up(host)
        if now >= self._next_log:
            self._next_log = now + LOG_SECONDS
            logger.error("Names such as %s cannot be looked up, and the fault seems ours", host)
        return diagnosis.interrupted(f"Our resolver could not look up {host}.")

    def close(self) -> None:
        self._look_ups.close()

    def _our_fault(self, host: str, failing_since: float, now: float) -> bool:
        name = self._names[host]
        if name.being_looked_up and self._look_ups.seconds_running(host) < PATIENCE_SECONDS:
            return True  # Most of its time went on waiting for one of our threads.
        if now >= self._next_count:
            self._next_count = now + RECOUNT_SECONDS
            if self._many_are_failing(now):
                self._many_failed_at = now
        # The resolver may have recovered just after this name's latest look-up had failed.
        lately = name.asked_at - MISSING_SECONDS
        return (
            self._many_failed_at >= lately
            or self._check.failed_since(lately)
            or not self._check.passed_since(failing_since)
        )

    def _many_are_failing(self, now: float) -> bool:
        recent = [name for name in self._names.values() if now - name.asked_at < RECENT_SECONDS]
        failing = sum(
            name.failing_since is not None and now - name.failing_since < LONGEST_EXCUSE_SECONDS
            for name in recent
        )
        return failing >= max(LEAST_FAILING, len(recent) * LEAST_FAILING_SHARE)

    def _forget_unused(self, now: float) -> None:
        self._next_sweep = now + FOUND_SECONDS
        self._names = {
            host: name
            for host, name in self._names.items()
            if name.being_looked_up or now - name.asked_at < UNUSED_SECONDS
        }
