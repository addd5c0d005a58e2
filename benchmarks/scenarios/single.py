"""Events published one at a time."""

import math
import time
from collections.abc import Callable
from statistics import median

from benchmarks import events, ledger
from benchmarks.lab import Lab, Site
from benchmarks.load import Load
from benchmarks.meter import Meter
from benchmarks.publishers import Calls
from benchmarks.scenarios.draining import Figures, finish
from benchmarks.scenarios.peak import offer, start_warm

# Longer than a dispatcher stays awake, and out of step with its one-second timer.
IDLE_GAP_SECONDS = 1.63
CALLERS = 32
TYPES = 5000
# Each has a schema of its own.
_MORE_TYPES = """
INSERT INTO webhooks_eventtype (name, version, description, schema, example)
SELECT 't.' || number, 1, description, schema || jsonb_build_object('title', number::text), example
FROM webhooks_eventtype, generate_series(0, %s - 1) AS number
WHERE name = 'payment.captured'
"""


def idle(lab: Lab) -> Figures:
    """Single events on an idle system, each to an endpoint with no open connection."""
    with lab.site() as site:
        site.start_all()
        numbers = lab.numbers(math.ceil((lab.options.seconds or 40) / IDLE_GAP_SECONDS))
        meter = Meter(site)
        with Load(Calls(site, 1), numbers, 1 / IDLE_GAP_SECONDS) as load:
            meter.watch_arrivals(len(numbers))
        ledger.wait_until_recorded(site)
        book = ledger.audit(site, numbers)
        waits = [book.delivered.get(number, math.inf) - load.planned(number) for number in numbers]
        return {
            "latency_ms": ledger.percentiles(waits),
            **book.figures(),
            "dispatcher_peak_mb": meter.stop()["dispatcher_peak_mb"],
        }


def light(lab: Lab) -> Figures:
    """Single events at 100 a second."""
    with lab.site() as site:
        start_warm(site)
        return offer(site, Calls(site), 30, rate=100)


def callers(lab: Lab) -> Figures:
    """32 callers send as fast as they are answered: single events, and then batches."""
    with lab.site() as site:
        start_warm(site)
        single, batches = (_flat_out(site, Calls(site, CALLERS, n)) for n in (1, lab.options.batch))
        return single | {"batches": batches}


def many_types(lab: Lab) -> Figures:
    """The time of one publish, before and after the catalogue has grown to 5,000 types."""
    with lab.site() as site:
        site.start("web")
        # Warm up, so that the first figure does not include the first connection.
        _median_call_ms(site, 100, lambda number: "payment.captured")
        usual = _median_call_ms(site, 1000, lambda number: "payment.captured")
        site.stack.query(_MORE_TYPES, [TYPES - 2])
        site.stack.query("ANALYZE webhooks_eventtype")
        # The first pass compiles each type's schema.
        passes = [_median_call_ms(site, TYPES - 2, lambda n: f"t.{n % (TYPES - 2)}") for _ in "12"]
        return {"usual_ms": usual, "first_use_ms": passes[0], "many_types_ms": passes[1]}


def _flat_out(site: Site, calls: Calls) -> Figures:
    numbers = site.lab.numbers(site.lab.options.backlog // 2)
    meter, started, earlier = Meter(site), time.time(), site.receivers.logged()
    calls.send(numbers)
    while calls.wait(1):
        pass
    return finish(site, numbers, meter, started, earlier) | {"failed_calls": dict(calls.errors)}


def _median_call_ms(site: Site, count: int, type_of: Callable[[int], str]) -> float:
    calls = Calls(
        site, 1, encode=lambda n: events.as_json(n).replace("payment.captured", type_of(n))
    )
    times = []
    for number in site.lab.numbers(count):
        started = time.perf_counter()
        calls.send(range(number, number + 1))
        while calls.wait(1):
            pass
        times.append(time.perf_counter() - started)
    if calls.errors:
        raise RuntimeError(calls.errors)
    return round(median(times) * 1000, 2)
