"""The peak, offered on a fixed clock: on a good day, and with merchants in trouble."""

import math
import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from statistics import fmean

from benchmarks import ledger, nginx, rows
from benchmarks.lab import Lab, Site
from benchmarks.load import Load
from benchmarks.meter import Meter
from benchmarks.options import PORTS
from benchmarks.publishers import Calls, Publisher, Records, Rows, Tasks
from benchmarks.scenarios.draining import Figures
from testbed import Collector, Outbox, Postgres
from testbed.kafka import Kafka

HANGING = 500
WARM_UP_RATE = 400
OVERTIME = 3


def peak_api(lab: Lab) -> Figures:
    """The peak for two minutes, as single `POST /events` calls over 128 connections."""
    with lab.site() as site:
        start_warm(site)
        before = _bytes_written(site)
        figures = offer(site, Calls(site), 120)
        for name, total in _bytes_written(site).items():
            figures[name] = round((total - before[name]) / max(1, figures["deliveries"]))
        return figures


def peak_tasks(lab: Lab) -> Figures:
    """The peak for two minutes, as single `webhooks.publish` tasks."""
    with lab.site() as site:
        start_warm(site)
        return offer(site, Tasks(site), 120)


def peak_kafka(lab: Lab) -> Figures:
    """The peak for two minutes, as Kafka records in six partitions."""
    with Kafka(lab.ca) as broker:
        topic = broker.create_topic(partitions=6)
        with lab.site(KAFKA_BOOTSTRAP_SERVERS=broker.address, KAFKA_TOPICS=topic) as site:
            site.other_servers.append(broker.process)
            site.start("kafka")
            start_warm(site)
            return offer(site, Records(broker, topic), 120)


def peak_outbox(lab: Lab) -> Figures:
    """The peak for two minutes, as rows that are committed singly in another PostgreSQL."""
    return _through_an_outbox(lab, during_a_dump=False)


def outbox_dump(lab: Lab) -> Figures:
    """The same, while an open transaction there keeps every deleted row from being vacuumed."""
    return _through_an_outbox(lab, during_a_dump=True)


def _through_an_outbox(lab: Lab, *, during_a_dump: bool) -> Figures:
    with Postgres() as server:
        outbox = Outbox(server)
        with lab.site(WEBHOOKS_OUTBOX_URLS=outbox.url) as site:
            # Its CPU is the publisher's, and is not to be counted with our PostgreSQL's.
            server.process.name = "publisher"
            site.other_servers.append(server.process)
            site.start("outbox")
            start_warm(site)
            with outbox.uncommitted("") if during_a_dump else nullcontext():
                return offer(site, Rows(outbox), 120)


def traced(lab: Lab) -> Figures:
    """The peak as single calls, with every event and attempt sent to an OTLP receiver."""
    with Collector() as collector, lab.site(OTEL_EXPORTER_OTLP_ENDPOINT=collector.url) as site:
        start_warm(site)
        return offer(site, Calls(site), 120) | {"spans": len(collector.spans())}


def ordered(lab: Lab) -> Figures:
    """The peak as single calls, with every endpoint ordered."""
    with lab.site() as site:
        site.stack.query("UPDATE webhooks_endpoint SET ordered = true")
        start_warm(site)
        return offer(site, Calls(site), 120)


def cold(lab: Lab) -> Figures:
    """The peak from a dispatcher's first second, when it has no connection open."""
    with lab.site() as site:
        site.start_all()
        return offer(site, Calls(site), 60)


def slow(lab: Lab) -> Figures:
    """The peak, to receivers that take 300 ms."""
    with lab.site(answer=nginx.SLOW) as site:
        start_warm(site)
        return offer(site, Calls(site), 120)


def hanging(lab: Lab) -> Figures:
    """The peak while 500 endpoints hang and another has 200,000 due."""
    with lab.site(hanging=HANGING, WEBHOOKS_SUSPEND_MIN_SECONDS="0") as site:
        backlog = rows.add_backlog(site, lab.options.backlog * 2, range(1))
        start_warm(site, PORTS - HANGING)
        started = time.time()

        def suspensions() -> tuple[int, int, float | None]:
            return site.stack.query(
                """SELECT count(*) FILTER (WHERE hangs), count(*) FILTER (WHERE NOT hangs),
                          date_part('epoch', max(suspended_at))
                   FROM (SELECT suspended_at,
                                split_part(url, '/', 5)::int BETWEEN %s AND %s AS hangs
                         FROM webhooks_endpoint WHERE suspended_at IS NOT NULL) AS suspended""",
                [PORTS - HANGING, PORTS - 1],
            )[0]

        # Each endpoint's share of the peak takes 93 s to reach the rule's 50 events.
        figures = offer(
            site,
            Calls(site),
            120,
            overtime_until=lambda: suspensions()[0] == HANGING,
            troubled=[0, *range(PORTS - HANGING, PORTS)],
        )
        suspended, wrongly, last_at = suspensions()
        book = ledger.audit(site, backlog)
        return figures | {
            "hanging": HANGING,
            "suspended": suspended,
            "healthy_suspended": wrongly,
            "last_suspended_after_seconds": last_at and round(last_at - started),
            "backlog_sent": len(book.delivered),
            "backlog_twice": book.twice,
        }


def start_warm(site: Site, endpoints: int = PORTS) -> None:
    """Start the service and send each endpoint one event, as the traffic before a peak would."""
    site.start_all()
    with Load(Calls(site, 8), site.lab.numbers(endpoints), WARM_UP_RATE) as load:
        Meter(site).watch(lambda: not load.running, lambda: "warming up")
    ledger.wait_until_recorded(site, except_for=[0])


@contextmanager
def beside(work: Callable[[], None]) -> Iterator[None]:
    """For `offer`: do this in another thread, from when the load starts."""
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(work)
        yield
        done.result()


def offer(
    site: Site,
    publisher: Publisher,
    seconds: int,
    *,
    rate: int = 0,
    overtime_until: Callable[[], bool] | None = None,
    troubled: Sequence[int] = (),
    around_load: AbstractContextManager[None] | None = None,
    apart: range = range(0),
) -> Figures:
    """Offer the peak for `seconds`, and for up to `OVERTIME` times that until `overtime_until`.

    `troubled` endpoints are not waited for. Of them, only the first has its new events counted.
    Latency is also given for the seconds in `apart`, and for the others.
    """
    options = site.lab.options
    seconds = options.seconds or seconds
    longest = seconds * (OVERTIME if overtime_until else 1)
    rate = rate or options.rate
    numbers = site.lab.numbers(rate * longest)
    meter, earlier = Meter(site), site.receivers.logged()
    with around_load or nullcontext(), Load(publisher, numbers, rate) as load:

        def remark() -> str:
            errors = f", {load.errors.total()} calls failed" if load.errors else ""
            return f"{len(load.offered):,} offered{errors}"

        meter.watch(lambda: time.time() >= load.started_at + seconds, remark)
        while overtime_until and load.running and not overtime_until():
            meter.watch_for(2, remark)
    if not troubled:
        meter.watch_arrivals(earlier + len(load.offered) - load.errors.total())
    ended = ledger.wait_until_recorded(site, except_for=troubled)
    used = meter.stop()
    time.sleep(0.5)  # For nginx to flush its log, late duplicates included.

    skipped = set(troubled[1:])
    counted = [number for number in load.offered if number % PORTS not in skipped]
    book = ledger.audit(site, load.offered, counted)
    times = {n: (load.planned(n), book.delivered.get(n, math.inf)) for n in counted}
    figures = {
        "offered_per_second": rate,
        "seconds": round(len(load.offered) / rate),
        **book.figures(),
        "failed_calls": dict(load.errors),
        "recorded_after_seconds": round(ended - load.planned(load.offered[-1]), 2),
        **timeline(list(times.values()), load.started_at, rate),
    }
    for name, inside in (("inside", True), ("outside", False)) if apart else ():
        figures[f"latency_{name}_ms"] = ledger.percentiles(
            end - start
            for start, end in times.values()
            if (int(start - load.started_at) in apart) == inside
        )
    if troubled:
        own = (times[number] for number in counted if number % PORTS == troubled[0])
        figures["behind_own_backlog_ms"] = ledger.percentiles(end - start for start, end in own)
    return figures | used


def timeline(times: list[tuple[float, float]], started_at: float, rate: int) -> Figures:
    """Latency and backlog, in all and second by second, from planned and arrival times."""
    by_second = defaultdict(list)
    for planned, arrived in times:
        by_second[int(planned - started_at)].append(arrived - planned)
    seconds = [ledger.percentiles(by_second[second]) for second in range(max(by_second) + 1)]
    due, done = (sorted(column) for column in zip(*times, strict=True))
    moments = [started_at + second + 0.99 for second in range(len(seconds))]
    backlog = [bisect_right(due, moment) - bisect_right(done, moment) for moment in moments]
    # The first fifth is left out: its cold start would hide growth.
    fifth = max(1, len(backlog) // 5)
    early, late = fmean(backlog[fifth : 2 * fifth] or backlog), fmean(backlog[-fifth:])
    return {
        "latency_ms": ledger.percentiles(arrived - planned for planned, arrived in times),
        "last_slow_second": max(
            (n + 1 for n, each in enumerate(seconds) if (each["p99"] or math.inf) >= 1000),
            default=0,
        ),
        "backlog": {"early": round(early), "late": round(late), "max": max(backlog)},
        "backlog_grew": late > early + rate / 4 or late > rate,
        "p50_ms_series": [second["p50"] for second in seconds],
        "p99_ms_series": [second["p99"] for second in seconds],
        "backlog_series": backlog,
    }


def _bytes_written(site: Site) -> dict[str, int]:
    [(stored, logged)] = site.stack.query(
        "SELECT pg_database_size(current_database()), pg_current_wal_lsn() - '0/0'"
    )
    return {"bytes_per_delivery": stored, "wal_bytes_per_delivery": int(logged)}
