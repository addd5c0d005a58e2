"""Finding out whether targets can be reached, without sending them a request.

It uses the sender itself, so that the look-up, the address guard, the proxy, the TLS rules and the
5 s are exactly those of a delivery.
"""

import queue
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import datetime
from functools import partial
from itertools import islice

import pycurl

from webhooks.contract.addresses import Address
from webhooks.contract.outcomes import Outcome
from webhooks.transport.diagnosis import Diagnosis
from webhooks.transport.exchange import Exchange, NoMessage, Request, Target
from webhooks.transport.sender import Sender
from webhooks.transport.transfer import Transfer

# This many run together. Even if every one of 2,800 hangs for its 5 s, that takes 30 s.
AT_ONCE = 512
# A handshake that a fault of ours interrupts, such as a slow look-up, is made up to this often.
TRIES = 5
# The wait before those are made again.
RETRY_SECONDS = 1
# No further try begins after this long, since a resolver that is down makes each of them slow.
PATIENCE_SECONDS = 40


class _Handshake(Transfer):
    """It ends once TLS is set up, and counts that as delivered."""

    def prepare(
        self, request: Request, pinned: Sequence[Address], started_at: datetime, waited: float
    ) -> None:
        super().prepare(request, pinned, started_at, waited)
        self.curl.setopt(pycurl.CONNECT_ONLY, True)
        self.reusable = False

    def result(self, code: int, detail: str) -> Exchange:
        exchange = super().result(code, detail)
        if code == pycurl.E_OK:
            exchange.outcome, exchange.error = Outcome.DELIVERED, None
        return exchange


def make(targets: Sequence[Target], tries: int = TRIES) -> Iterator[tuple[int, Diagnosis | None]]:
    """Each target's index, as its handshake ends, with why it failed or else None.

    Targets that differ only in their paths share one handshake.
    """
    alike: dict[object, list[int]] = defaultdict(list)
    for index, target in enumerate(targets):
        trust = target.extras and (target.extras.identity, target.extras.trusted_root)
        alike[target.scheme, target.host, target.port, target.tls_1_2_ends_at, trust].append(index)
    waiting, give_up_at = list(alike.values()), time.monotonic() + PATIENCE_SECONDS
    with closing(Sender(AT_ONCE, _Handshake)) as sender:
        for tries_left in reversed(range(tries)):
            groups, waiting = waiting, []
            for place, exchange in _make_once(sender, [targets[group[0]] for group in groups]):
                interrupted = exchange.outcome is Outcome.INTERRUPTED
                if interrupted and tries_left and time.monotonic() < give_up_at:
                    waiting.append(groups[place])
                else:
                    failure = None if exchange.error is None else (exchange.outcome, exchange.error)
                    yield from ((index, failure) for index in groups[place])
            if not waiting:
                return
            time.sleep(RETRY_SECONDS)


def _make_once(sender: Sender, targets: list[Target]) -> Iterator[tuple[int, Exchange]]:
    ended: queue.SimpleQueue[tuple[int, Exchange]] = queue.SimpleQueue()

    def note(place: int, exchange: Exchange) -> None:
        ended.put((place, exchange))

    unsent = (Request(to, NoMessage(), partial(note, place)) for place, to in enumerate(targets))
    sender.send(list(islice(unsent, AT_ONCE)))
    for _ in targets:
        yield ended.get()
        sender.send(list(islice(unsent, 1)))
