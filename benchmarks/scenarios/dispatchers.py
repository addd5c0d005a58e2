"""What must hold with one dispatcher and with many."""

import time
from bisect import bisect_left
from collections.abc import Callable

from benchmarks import hosts, nginx, rows
from benchmarks.lab import Lab, Site
from benchmarks.meter import Meter
from benchmarks.scenarios.draining import Figures
from benchmarks.shards import wait_until_shared_out
from testbed.postgres import query

# How many dispatchers count as many, unless `--dispatchers` gives more than one.
MANY = 16
# The endpoint that has a host to itself.
LONE = 0
# The endpoints that are moved to one host and port, each of another merchant.
SHARING = range(1, 101)
# An endpoint's cap on open requests starts at 4 and doubles with each answer, so this is ample.
RAMP_SECONDS = 9


def quiet(lab: Lab) -> Figures:
    """Statements a second from dispatchers with nothing to send: from one, and from 16."""
    with lab.site() as site, lab.counting_statements():

        def measure(count: int) -> Figures:
            _start_dispatchers(site, count)
            before, started = _statements(site), time.monotonic()
            Meter(site).watch_for(lab.options.seconds or 10)
            rate = (_statements(site) - before) / (time.monotonic() - started)
            return {"statements_per_second": round(rate, 1)}

        return _with_one_and_many(lab, measure)


def catching_up(lab: Lab) -> Figures:
    """Requests open to a lone endpoint and to a shared host that take 1 s: 1 dispatcher, and 16."""
    return _with_one_and_many(lab, lambda count: _catch_up(lab, count))


def _with_one_and_many(lab: Lab, measure: Callable[[int], Figures]) -> Figures:
    many = lab.options.dispatchers if lab.options.dispatchers > 1 else MANY
    return {
        name: {"dispatchers": count} | measure(count)
        for name, count in (("one", 1), ("many", many))
    }


def _catch_up(lab: Lab, dispatchers: int) -> Figures:
    shared_url = f"https://{hosts.name_of(SHARING[0])}:{lab.first_port + SHARING[0]}/webhooks/"
    with lab.site(answer=nginx.ONE_SECOND) as site:
        site.stack.query(
            """UPDATE webhooks_endpoint SET url = %s || split_part(url, '/', 5)
               WHERE split_part(url, '/', 5)::int = ANY (%s)""",
            [shared_url, list(SHARING)],
        )
        # Each has to last through the start of 16 processes, and then through the measurement.
        rows.add_backlog(site, lab.options.backlog // 4, range(LONE, LONE + 1))
        rows.add_backlog(site, lab.options.backlog // 3, SHARING)
        _start_dispatchers(site, dispatchers)
        meter, seconds = Meter(site), lab.options.seconds or 6
        start = time.time() + RAMP_SECONDS
        # The requests that are open at the end are logged a second later.
        meter.watch_for(RAMP_SECONDS + seconds + 1.2)
        arrivals = site.receivers.arrivals()
        ends: dict[int, list[float]] = {LONE: [], SHARING[0]: []}
        for (_, port), times in arrivals.items():
            ends[port] += times
        return {
            "open_to_endpoint": open_requests(ends[LONE], start, start + seconds),
            "open_to_shared_host": open_requests(ends[SHARING[0]], start, start + seconds),
            "twice": sum(len(times) - 1 for times in arrivals.values()),
        }


def open_requests(ends: list[float], start: float, stop: float) -> dict[str, int]:
    """From the times at which requests were answered, each after one second.

    `mean` and `most` are from `start` to `stop`. `most_ever` includes the hand-overs of shards.
    """
    ends = sorted(ends)
    busy = sum(max(0, min(end, stop) - max(end - 1, start)) for end in ends)
    # The log is in milliseconds, so a request's successor could otherwise seem to overlap it.
    open_at = [(end, bisect_left(ends, end + 0.998) - n) for n, end in enumerate(ends)]
    return {
        "mean": round(busy / (stop - start)),
        "most": max((count for at, count in open_at if start <= at <= stop), default=0),
        "most_ever": max((count for _, count in open_at), default=0),
    }


def _start_dispatchers(site: Site, count: int) -> None:
    """Bring them to `count`, and wait until each has its share of the shards."""
    site.start(*["dispatcher"] * (count - len(site.senders)))
    wait_until_shared_out(site.stack, count)


def _statements(site: Site) -> int:
    """`BEGIN` and `COMMIT` count too. Asking from another database keeps this one out."""
    [(calls,)] = query(
        site.lab.postgres.url(),
        """SELECT coalesce(sum(calls), 0) FROM pg_stat_statements
           WHERE dbid = (SELECT oid FROM pg_database WHERE datname = %s)""",
        [site.database.rpartition("/")[2]],
    )
    return int(calls)
