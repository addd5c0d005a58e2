"""Sending and pruning in a database that has been in use for weeks."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

from celery import Celery

from benchmarks import events, history, rows
from benchmarks.lab import POSTGRES_SETTINGS, Lab, Site, say
from benchmarks.options import PORTS
from benchmarks.pages import Visitor
from benchmarks.publishers import Calls
from benchmarks.scenarios.draining import Figures, drain, drained
from benchmarks.scenarios.peak import beside, offer, start_warm
from testbed import wait_until
from testbed.postgres import query

TURNS = 3
PRUNE = "webhooks.prune_events"
# One in so many of the expiring day's deliveries is still held, and has to be carried forward.
HELD_EVERY = 1000
QUIET_SECONDS = 20
# Far less than the indexes of `aged` take.
SMALL_BUFFERS = "32MB"
# `aged` is a small model of noon on a day at the peak, by when this many events have been stored.
EVENTS_BY_NOON = 1500 * 12 * 3600
# PostgreSQL's default. A page's first change after each checkpoint logs the whole page.
CHECKPOINT_SECONDS = 300

_WRITTEN_AND_READ = """
SELECT 'wal', pg_current_wal_lsn() - '0/0'
UNION ALL SELECT 'blocks', blks_read FROM pg_stat_database WHERE datname = current_database()
UNION ALL SELECT indexrelname, idx_blks_read FROM pg_statio_user_indexes
"""


def aged(lab: Lab) -> Figures:
    """The peak with 1,000,000 events of today and 5,000,000 keys, far more than memory holds."""
    count, now = lab.options.history, datetime.now(UTC)
    # Checkpoints and busy merchants shrink with the day, so that as many events share each page.
    scale = count / EVENTS_BY_NOON
    merchants = min(max(round(PORTS * scale), 10), PORTS)
    with lab.site() as site:
        say(f"storing {count * 5:,} keys")
        query(site.database, (rows.SQL / "keys.sql").read_text(), [count * 5])
        midnight = now.replace(hour=0, minute=0, second=0)
        history.add(lab, site.database, count, midnight, now, endpoints=PORTS)
        with _with_small_buffers(lab):
            start_warm(site, merchants)
            calls = Calls(site, encode=lambda n: events.as_json(n, merchant=n % merchants))
            before = dict(site.stack.query(_WRITTEN_AND_READ))
            checkpoints = _checkpoints(site, every=CHECKPOINT_SECONDS * scale)
            figures = offer(site, calls, 30, around_load=checkpoints)
            each = {
                name: float(total - before.get(name, 0)) / max(1, figures["deliveries"])
                for name, total in site.stack.query(_WRITTEN_AND_READ)
            }
    return figures | {
        "wal_bytes_per_delivery": round(each.pop("wal")),
        "blocks_read_per_delivery": round(each.pop("blocks"), 2),
        "blocks_read_by_index": {name: round(n, 2) for name, n in each.items() if n >= 0.05},
    }


@contextmanager
def _with_small_buffers(lab: Lab) -> Iterator[None]:
    lab.postgres.restart(shared_buffers=SMALL_BUFFERS)
    try:
        yield
    finally:
        lab.postgres.restart(**POSTGRES_SETTINGS)


@contextmanager
def _checkpoints(site: Site, every: float) -> Iterator[None]:
    ended = threading.Event()

    def run() -> None:
        due = time.monotonic()
        while not ended.wait(due - time.monotonic()):
            site.stack.query("CHECKPOINT")
            due += every

    with beside(run):
        try:
            yield
        finally:
            ended.set()


def retention(lab: Lab) -> Figures:
    """The peak, while a day with 5,000,000 deliveries expires."""
    day = datetime.now(UTC).replace(hour=0, minute=0, second=0) - timedelta(days=32)
    count, expiry = lab.options.history * 5, {}
    with lab.site(WEBHOOKS_RETENTION_DAYS="30") as site:
        end = day + timedelta(hours=23)
        history.add(lab, site.database, count, day, end, endpoints=PORTS, held_every=HELD_EVERY)
        job = "UPDATE django_celery_beat_periodictask SET enabled = %s WHERE task = %s"
        site.stack.query(job, [False, PRUNE])
        left = f"SELECT 1 FROM pg_class WHERE relname = 'webhooks_event_{day:%Y%m%d}'"

        def expire() -> None:
            time.sleep(QUIET_SECONDS)
            started = time.time()
            with Celery(broker=lab.redis.url(), set_as_current=False, fixups=[]) as app:
                # As beat would, every 10 s.
                while site.stack.query(left) and time.time() < started + 60:
                    app.send_task(PRUNE, queue="webhooks.jobs")
                    with suppress(AssertionError, TimeoutError):
                        wait_until(lambda: not site.stack.query(left), timeout=10, interval=0.1)
            gone = not site.stack.query(left)
            expiry["expired_in_seconds"] = round(time.time() - started, 1) if gone else None

        start_warm(site)
        figures = offer(site, Calls(site), 120, around_load=beside(expire))
        [(kept,)] = site.stack.query(
            "SELECT count(*) FROM webhooks_event WHERE accepted_at < %s", [end]
        )
        return figures | expiry | {"expired": count - kept, "carried_forward": kept}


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
    with lab.site(database) as site:
        lookups = _lookup_ms(site)
    return middle_turn(aged) | {"lookup_ms": lookups} | {"usual": middle_turn(usual)}


def _lookup_ms(site: Site) -> dict[str, float]:
    """Of the oldest event, so that no partition can be left out."""
    site.start("web")
    [(event, delivery, payment)] = site.stack.query(
        """SELECT event.id, delivery.id, payment_id
           FROM webhooks_event AS event JOIN webhooks_delivery AS delivery ON event_id = event.id
           WHERE merchant_id = %s ORDER BY accepted_at LIMIT 1""",
        [events.merchant_id(events.LARGE_MERCHANT)],
    )
    paths = {
        "event": f"/events/{event}",
        "delivery": f"/deliveries/{delivery}",
        "payment": f"/events?payment_id={payment}",
    }
    merchant = Visitor.merchant(site)
    return {name: merchant.time(path)[1]["ms"] for name, path in paths.items()}


def middle_turn(turns: list[Figures]) -> Figures:
    """The turn with the middle rate. A fault or a peak of memory in any turn still counts."""
    middle = sorted(turns, key=lambda turn: turn["per_second"])[len(turns) // 2]
    return middle | {
        "per_second_by_turn": [turn["per_second"] for turn in turns],
        "dispatcher_peak_mb": max(turn["dispatcher_peak_mb"] for turn in turns),
        **{name: sum(turn[name] for turn in turns) for name in ("deliveries", "missing", "twice")},
    }
