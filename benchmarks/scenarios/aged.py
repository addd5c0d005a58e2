"""Sending and pruning in a database that has been in use for weeks."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from benchmarks import history
from benchmarks.lab import Lab
from benchmarks.options import PORTS
from benchmarks.publishers import Calls
from benchmarks.scenarios.draining import Figures, drain, drained
from benchmarks.scenarios.peak import offer, start_warm

TURNS = 3


def retention(lab: Lab) -> Figures:
    """The peak, while retention prunes 27 of the history's 28 days."""
    database = history.database(lab, lab.options.history)
    cutoff = datetime.now(UTC) - timedelta(days=1)
    pruning: Figures = {}
    with lab.site(database, WEBHOOKS_RETENTION_DAYS="1") as site:

        def expired() -> int:
            # Each has one delivery, as each of the peak's has, and takes it along.
            sql = "SELECT count(*) FROM webhooks_event WHERE accepted_at < %s"
            return int(site.stack.query(sql, [cutoff])[0][0])

        @contextmanager
        def counting() -> Iterator[None]:
            before, started = expired(), time.time()
            yield
            left = expired()
            rate = round((before - left) / (time.time() - started))
            pruning.update(pruned=before - left, left=left, pruned_per_second=rate)

        start_warm(site)
        return offer(site, Calls(site), 120, around_load=counting()) | pruning


def large(lab: Lab) -> Figures:
    """Drain the usual backlog with 28,000 endpoints and 5,000,000 deliveries of history."""
    return _drain_large(lab, PORTS)


def large_spread(lab: Lab) -> Figures:
    """The same, with the backlog spread over all 28,000 endpoints."""
    return _drain_large(lab, PORTS * 10)


def _drain_large(lab: Lab, endpoints: int) -> Figures:
    """In turns with the usual size, because a machine's speed drifts by more than the goal."""
    database = history.database(lab, lab.options.history * 5, PORTS * 10)
    usual, aged = [], []
    for _ in range(TURNS):
        usual.append(drain(lab))
        with lab.site(database) as site:
            [(stored,)] = site.stack.query("SELECT count(*) FROM webhooks_delivery")
            figures = drained(site, lab.options.backlog, lab.options.dispatchers, endpoints)
            aged.append({"stored": stored, **figures})
    return middle_turn(aged) | {"usual": middle_turn(usual)}


def middle_turn(turns: list[Figures]) -> Figures:
    """The turn with the middle rate. A fault or a peak of memory in any turn still counts."""
    middle = sorted(turns, key=lambda turn: turn["per_second"])[len(turns) // 2]
    return middle | {
        "per_second_by_turn": [turn["per_second"] for turn in turns],
        "dispatcher_peak_mb": max(turn["dispatcher_peak_mb"] for turn in turns),
        **{name: sum(turn[name] for turn in turns) for name in ("deliveries", "missing", "twice")},
    }
