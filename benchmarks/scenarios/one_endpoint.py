"""How much a single endpoint can be sent: when it is slow, and when it is ordered."""

import time
from itertools import pairwise

from benchmarks import events, ledger, nginx
from benchmarks.lab import Lab, Site
from benchmarks.load import Load
from benchmarks.meter import Meter
from benchmarks.publishers import Calls
from benchmarks.scenarios.draining import Figures
from benchmarks.scenarios.peak import start_warm

# Events a second to the slow endpoint. It is below the default `rate_limit`.
BUSY_RATE = 400
# The ordered subject gets this many events for each second of measuring, so that some always wait.
SUBJECT_RATE = 300


def busy_endpoint(lab: Lab) -> Figures:
    """400 events a second to one endpoint that takes 1 s."""
    seconds = lab.options.seconds or 18
    with lab.site(answer=nginx.ONE_SECOND) as site:
        site.start_all()
        numbers, meter = lab.numbers(BUSY_RATE * seconds), Meter(site)
        calls = Calls(site, encode=lambda number: events.as_json(number, merchant=0))
        with Load(calls, numbers, BUSY_RATE) as load:
            meter.watch(lambda: not load.running)
        ended = time.time()
        meter.watch_for(0.2)  # For nginx to flush its log.
        arrivals = site.receivers.arrivals().values()
        # The endpoint's cap on open requests takes several seconds to grow.
        third = seconds / 3
        late = sum(ended - third <= times[0] < ended for times in arrivals)
        return {
            "offered_per_second": BUSY_RATE,
            "last_third_per_second": round(late / third),
            "not_yet_arrived": len(numbers) - len(arrivals),
            "twice": sum(len(times) - 1 for times in arrivals),
            "failed_calls": dict(load.errors),
        }


def one_subject(lab: Lab) -> Figures:
    """One subject's events at an ordered endpoint: alone, and beside the peak."""
    seconds = lab.options.seconds or 7
    with lab.site() as site:
        site.stack.query(
            "UPDATE webhooks_endpoint SET ordered = true WHERE id = %s",
            [str(events.endpoint_id(0))],
        )
        start_warm(site)
        # What is left of the first events goes out ahead of the second.
        first = _publish_subject(site, SUBJECT_RATE * seconds)
        alone = _watch(site, seconds)
        others = lab.numbers(lab.options.rate * (seconds + 30))
        with Load(Calls(site), others, lab.options.rate) as load:
            second = _publish_subject(site, SUBJECT_RATE * seconds)
            beside = _watch(site, seconds)
        books = [ledger.audit(site, numbers) for numbers in (first, second)]
    times = [at for book in books for _, at in sorted(book.delivered.items())]
    return {
        "alone_per_second": _rate(times, *alone),
        "beside_per_second": _rate(times, *beside),
        "others_per_second": lab.options.rate,
        "out_of_order": sum(later < earlier for earlier, later in pairwise(times)),
        "twice": sum(book.twice for book in books),
        "failed_calls": dict(load.errors),
    }


def _publish_subject(site: Site, count: int) -> range:
    """One connection, so that each batch is committed before the next is sent."""
    calls = Calls(
        site, 1, site.lab.options.batch, lambda n: events.as_json(n, merchant=0, payment="one")
    )
    numbers = site.lab.numbers(count)
    calls.send(numbers)
    while calls.wait(1):
        pass
    if calls.errors:
        raise RuntimeError(calls.errors)
    return numbers


def _watch(site: Site, seconds: int) -> tuple[float, float]:
    """Return the start and end of a time whose arrivals have all been logged and recorded."""
    start = time.time()
    Meter(site).watch_for(seconds + 0.5)
    return start, start + seconds


def _rate(times: list[float], start: float, stop: float) -> float:
    """It is taken up to the last arrival, in case the events ran out."""
    inside = [at for at in times if start < at <= stop]
    return round(len(inside) / (max(inside) - start), 1) if inside else 0
