"""How fast a backlog goes out."""

from typing import Any

from celery import Celery

from benchmarks import ledger, nginx, rows
from benchmarks.lab import Lab, Site
from benchmarks.meter import Meter
from benchmarks.options import PORTS

Figures = dict[str, Any]


def drain(lab: Lab) -> Figures:
    """Drain a backlog to 2,800 endpoints."""
    with lab.site() as site:
        return drained(site, lab.options.backlog, lab.options.dispatchers)


def baseline(lab: Lab) -> Figures:
    """Drain a smaller one with a Celery task and a `requests` call for each delivery."""
    with lab.site() as site:
        # A tenth of the backlog to a tenth of the endpoints: it reuses its connections as often.
        numbers = rows.add_backlog(site, lab.options.backlog // 10, range(PORTS // 10))
        with Celery(broker=lab.redis.url(), set_as_current=False, fixups=[]) as app:
            for row in site.stack.query(
                "SELECT id::text, day::text FROM webhooks_delivery ORDER BY id"
            ):
                app.send_task("baseline.deliver", row)
        site.stack.commands["baseline"] = (
            "celery --app benchmarks.baseline worker --without-mingle --without-gossip "
            f"--without-heartbeat --concurrency {lab.options.baseline_concurrency}"
        )
        process = site.stack.add("baseline", wait=False)
        process.wait_ready(site.receivers.logged)
        return finish(site, numbers, Meter(site))


def two_dispatchers(lab: Lab) -> Figures:
    """Drain the usual backlog with two dispatchers."""
    with lab.site() as site:
        return drained(site, lab.options.backlog, dispatchers=2)


def closing(lab: Lab) -> Figures:
    """Drain to receivers that close the connection after every request."""
    with lab.site(answer=nginx.CLOSING) as site:
        return drained(site, lab.options.backlog // 5, lab.options.dispatchers)


def deep_backlog(lab: Lab) -> Figures:
    """Send as many as `drain` does from a backlog four times as deep, to compare memory."""
    with lab.site() as site:
        numbers = rows.add_backlog(site, lab.options.backlog * 4)
        site.start_all()
        meter = Meter(site)
        meter.watch_arrivals(lab.options.backlog)
        return {
            "backlog": len(numbers),
            "arrived": site.receivers.logged(),
            **meter.stop(),
        }


def drained(site: Site, count: int, dispatchers: int, endpoints: int = PORTS) -> Figures:
    numbers = rows.add_backlog(site, count, range(endpoints))
    site.start("web", "worker", "beat")
    site.start(*["dispatcher"] * dispatchers)
    return finish(site, numbers, Meter(site))


def finish(
    site: Site, numbers: range, meter: Meter, since: float | None = None, earlier: int = 0
) -> Figures:
    """The rate from `since`, or from the first arrival, until the last is logged and recorded."""
    meter.watch_arrivals(earlier + len(numbers))
    ended = ledger.wait_until_recorded(site)
    used = meter.stop()
    book = ledger.audit(site, numbers)
    if not book.delivered:
        raise RuntimeError(f"Nothing was delivered.\n{site.stack.logs()}")
    seconds = ended - (since or min(book.delivered.values()))
    rate = len(book.delivered) / seconds
    return {
        "per_second": round(rate),
        "seconds": round(seconds, 2),
        **book.figures(),
        **used,
    }
