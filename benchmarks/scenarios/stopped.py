"""Events that no stop covers, beside a backlog that one does."""

import math
import time

from benchmarks import events, ledger, rows
from benchmarks.lab import Lab, Site
from benchmarks.load import Load
from benchmarks.meter import Meter
from benchmarks.options import PORTS
from benchmarks.publishers import Calls
from benchmarks.scenarios.draining import Figures
from benchmarks.scenarios.peak import WARM_UP_RATE
from testbed import Platform

# As in the scenario `light`, whose latency is the usual one.
RATE = 100
# Waiting for the backlog to be set aside is given up after this long.
LONGEST_SECONDS = 300
# It probes the index once for each endpoint, and reads none of the stopped deliveries.
_NOT_SET_ASIDE = """
SELECT 1 FROM webhooks_endpoint AS endpoint CROSS JOIN LATERAL (
    SELECT due_at FROM webhooks_delivery_queue
    WHERE endpoint_id = endpoint.id AND priority = 0 AND due_at < to_timestamp(%s)
    ORDER BY due_at LIMIT 1
) AS head LIMIT 1
"""


def stopped(lab: Lab) -> Figures:
    """100 events a second to endpoints at which a stop covers 1,000,000 of another type."""
    with lab.site() as site:
        backlog = rows.add_backlog(site, lab.options.backlog * 10)
        stored_at = time.time()
        site.stack.manage("stops", "add", "--type", "payment.captured", "--reason", "Benchmark")
        site.start_all()
        started_at = time.time()
        with Load(Calls(site, 8, encode=_failed_payment), lab.numbers(PORTS), WARM_UP_RATE) as load:
            Meter(site).watch(lambda: not load.running, lambda: "warming up")
        seconds, meter = lab.options.seconds or 20, Meter(site)
        numbers = lab.numbers(RATE * (LONGEST_SECONDS + seconds))
        with Load(Calls(site, 8, encode=_failed_payment), numbers, RATE) as load:
            while load.running and site.stack.query(_NOT_SET_ASIDE, [stored_at]):
                meter.watch_for(2, lambda: "setting the backlog aside")
            set_aside_at = time.time()
            meter.watch_for(seconds)
        meter.watch_arrivals(PORTS + len(load.offered) - load.errors.total())
        used = meter.stop()
        time.sleep(1)  # For the last answers to be recorded.
        book = ledger.audit(site, load.offered)
        waits = {n: book.delivered.get(n, math.inf) - load.planned(n) for n in load.offered}
        early = {number for number in waits if load.planned(number) < set_aside_at}
        return {
            "stopped": len(backlog),
            "sent_while_stopped": _arrived_of(site, "payment.captured"),
            "set_aside_seconds": round(set_aside_at - started_at),
            "latency_meanwhile_ms": ledger.percentiles(waits[number] for number in early),
            "latency_ms": ledger.percentiles(waits[number] for number in waits.keys() - early),
            "list_stops_ms": _list_stops_ms(site),
            "failed_calls": dict(load.errors),
            **book.figures(),
            **used,
        }


def _failed_payment(number: int) -> str:
    return events.as_json(number).replace("payment.captured", "payment.failed", 1)


def _arrived_of(site: Site, event_type: str) -> int:
    ids = [event_id for event_id, _ in site.receivers.arrivals()]
    count = "SELECT count(*) FROM webhooks_event WHERE id = ANY (%s::uuid[]) AND type = %s"
    return site.stack.query(count, [ids, event_type])[0][0]


def _list_stops_ms(site: Site) -> int:
    """Counting what waits is also what a stop adds to every admin page."""
    platform, started = Platform(site.stack.url, site.lab.secrets["platform"]), time.perf_counter()
    platform.get("/stops")
    return round((time.perf_counter() - started) * 1000)
