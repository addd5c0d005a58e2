"""Counting requests in memory, so that a flood of forgeries is not a flood of writes.

Each process adds its counts to the shared tallies at most once in `FLUSH_SECONDS`. Labels hold
only the names of providers that exist and our own words, so strangers cannot multiply them.
"""

import logging
import threading
from collections import Counter
from collections.abc import Sequence

from django import db

from webhooks.inbound.models import Receipt
from webhooks.inbound.rejections import Reason
from webhooks.models import Tally
from webhooks.reporting.tallies import Tallies

FLUSH_SECONDS = 2
NO_PROVIDER = "(none)"
DUPLICATE = "duplicate"
FAILED = "failed"
_SET_BY_STAFF = (Receipt.Outcome.DECLINED, Receipt.Outcome.DISMISSED)
OUTCOMES = (*(name for name in Receipt.Outcome.values if name not in _SET_BY_STAFF), DUPLICATE)
REASONS = (*map(str, Reason), FAILED)

logger = logging.getLogger(__name__)

_lock = threading.Lock()
_unsaved: Counter[tuple[str, str]] = Counter()
_timer: threading.Timer | None = None


def accepted(provider: str, outcome: str) -> None:
    _add(Tally.Metric.INBOUND_ACCEPTED, f"{provider} {outcome}")


def rejected(provider: str, reason: str) -> None:
    _add(Tally.Metric.INBOUND_REJECTED, f"{provider} {reason}")


def unknown_version(provider: str, versions: Sequence[str]) -> None:
    logger.warning("A request to %s is signed with %s", provider, ", ".join(versions[:5]))
    _add(Tally.Metric.INBOUND_UNKNOWN_VERSION, provider)


def result(label: str) -> str:
    """The outcome or reason in a label, without its provider."""
    return label.partition(" ")[2]


def take() -> Counter[tuple[str, str]]:
    """Remove and return the counts that are not saved yet."""
    global _timer
    with _lock:
        if _timer:
            _timer.cancel()
        taken, _timer = _unsaved.copy(), None
        _unsaved.clear()
    return taken


def flush() -> None:
    taken, tallies = take(), Tallies()
    for (metric, label), count in taken.items():
        tallies.add(metric, label, count=count)
    try:
        tallies.save()
    except db.Error as error:
        logger.warning("Inbound counts wait for the next request (%s)", error)
        with _lock:
            _unsaved.update(taken)


def _add(metric: str, label: str) -> None:
    global _timer  # noqa: PLW0603
    with _lock:
        _unsaved[metric, label] += 1
        if _timer is None:
            _timer = threading.Timer(FLUSH_SECONDS, _flush_from_timer)
            _timer.daemon = False  # A process that is stopping saves its last counts.
            _timer.start()


def _flush_from_timer() -> None:
    try:
        flush()
    finally:
        db.connection.close()
