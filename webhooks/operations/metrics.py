"""Prometheus metrics, read from the database so that every web process gives the same answer.

No label names a merchant, an endpoint or an event type: the number of series is fixed.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate
from typing import NamedTuple

from django.conf import settings
from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from webhooks.contract.outcomes import Outcome
from webhooks.history import retention
from webhooks.inbound import counts as inbound_counts
from webhooks.inbound import monitoring as inbound_vitals
from webhooks.models import Delivery, Notice, Outage, Stop, Tally
from webhooks.models.tally import LATENCY_BOUNDS_SECONDS
from webhooks.operations import alerts, beat_jobs, service_status, storage
from webhooks.publishing.outbox import leases
from webhooks.reporting import counters, key_faults, unread_sources

# A scrape may take longer than a page, and whoever watches a large backlog wants to see it move.
BACKLOG_CEILING = 2_000_000


class Count(NamedTuple):
    """A tally, as a counter. Its label's values are listed so that each series starts at zero."""

    name: str
    help: str
    tally: str
    label: str = ""
    values: tuple[str, ...] = ("",)
    # Tallies whose labels give the same value are added up.
    value_of: Callable[[str], str] = str


class Gauge(NamedTuple):
    """With a `label`, `read` returns a number for each of that label's values."""

    name: str
    help: str
    read: Callable[[], float | Mapping[str, float]]
    label: str = ""


COUNTS = (
    Count("events_accepted", "Events accepted, not counting repeats.", Tally.Metric.ACCEPTED),
    Count(
        "attempts",
        "Requests sent to endpoints, by how they ended.",
        Tally.Metric.ATTEMPTS,
        "outcome",
        tuple(outcome.value for outcome in Outcome if outcome is not Outcome.INTERRUPTED),
    ),
    Count(
        "deliveries_settled",
        "Deliveries that arrived or became dead letters.",
        Tally.Metric.SETTLED,
        "status",
        (Delivery.Status.DELIVERED.value, Delivery.Status.DEAD.value),
    ),
    Count("suspensions", "Times that an endpoint was suspended.", Tally.Metric.SUSPENSIONS),
    Count("events_withdrawn", "Events that the platform withdrew.", Tally.Metric.WITHDRAWN_EVENTS),
    Count(
        "deliveries_withdrawn",
        "Waiting deliveries that withdrawals cancelled.",
        Tally.Metric.WITHDRAWN_DELIVERIES,
    ),
    Count(
        "versions_not_supplied",
        "Deliveries made in a lower version than their endpoint is on.",
        Tally.Metric.VERSION_NOT_SUPPLIED,
        value_of=lambda wanted: "",
    ),
    Count(
        "versions_missed",
        "Deliveries not made, because no version that their endpoint can take was supplied.",
        Tally.Metric.VERSION_MISSED,
        value_of=lambda wanted: "",
    ),
    Count(
        "reduced_attempts",
        "Attempts that the database refused, and that were stored without their details.",
        Tally.Metric.REDUCED_ATTEMPTS,
    ),
    Count(
        "unannounced_queues",
        "Endpoints' queues whose work a dispatcher found only in its audit, up to a minute late.",
        Tally.Metric.UNANNOUNCED,
    ),
    Count(
        "inbound_accepted",
        "Providers' requests that got the success answer.",
        Tally.Metric.INBOUND_ACCEPTED,
        "outcome",
        inbound_counts.OUTCOMES,
        inbound_counts.result,
    ),
    Count(
        "inbound_rejected",
        "Providers' requests that were turned away or failed.",
        Tally.Metric.INBOUND_REJECTED,
        "reason",
        inbound_counts.REASONS,
        inbound_counts.result,
    ),
    Count(
        "inbound_unknown_versions",
        "Providers' requests with a signature version that we do not know.",
        Tally.Metric.INBOUND_UNKNOWN_VERSION,
        value_of=lambda provider: "",
    ),
)

LATENCIES = {
    Tally.Metric.FIRST_ATTEMPT_LATENCY: "From publishing to the first attempt.",
    Tally.Metric.DELIVERY_LATENCY: "From publishing to a 2xx, retries included.",
}

GAUGES = (
    Gauge(
        "backlog",
        "Deliveries that are waiting.",
        lambda: {
            Delivery.Status.PENDING.value: service_status.pending(BACKLOG_CEILING).value,
            Delivery.Status.HELD.value: service_status.held(BACKLOG_CEILING).value,
        },
        "status",
    ),
    Gauge(
        "oldest_due_age_seconds",
        "For how long the most overdue delivery has been due.",
        lambda: service_status.oldest_due_age().total_seconds(),
    ),
    Gauge("stops", "Stops in force.", lambda: Stop.objects.in_force().count()),
    Gauge(
        "stopped_deliveries",
        "Pending deliveries that wait for a stop.",
        lambda: service_status.stopped(BACKLOG_CEILING),
    ),
    Gauge(
        "oldest_stop_age_seconds",
        "For how long the oldest stop has been in force.",
        lambda: service_status.oldest_stop_age().total_seconds(),
    ),
    Gauge(
        "dead_letters",
        "Dead letters that are stored, replayed or not.",
        lambda: service_status.dead_letters(BACKLOG_CEILING).value,
    ),
    Gauge(
        "dead_letters_unreplayed",
        "Dead letters that have not been replayed.",
        service_status.unreplayed_dead_letters,
    ),
    Gauge(
        "dead_letters_alert_threshold",
        "The setting WEBHOOKS_ALERT_DEAD_LETTERS.",
        lambda: settings.WEBHOOKS_ALERT_DEAD_LETTERS,
    ),
    Gauge("endpoints", "Endpoints that exist.", service_status.endpoints_by_status, "status"),
    Gauge(
        "endpoints_paused",
        "Active endpoints that get only probes.",
        service_status.paused_endpoints,
    ),
    Gauge(
        "endpoints_nearing_suspension",
        "Active endpoints that are most of the way to a suspension.",
        lambda: len(service_status.nearing_suspension()),
    ),
    Gauge(
        "recent_rejected_publishes",
        "Publish tasks refused in the last hour, and neither replayed nor dismissed.",
        lambda: service_status.rejected_publishes(alerts.REJECTED_WITHIN).value,
    ),
    Gauge(
        "inbound_in_review",
        "Providers' late deliveries that wait for review.",
        lambda: inbound_vitals.in_review().total(),
    ),
    Gauge(
        "inbound_unfit",
        "Authentic provider events that did not fit their rule and wait for a person.",
        lambda: inbound_vitals.unfit().total(),
    ),
    Gauge(
        "own_outage",
        "1 while so many merchants are silent that the fault is taken to be ours.",
        lambda: int(Outage.objects.current() is not None),
    ),
    Gauge(
        "database_writable",
        "0 while the database's disk is full or the database is read-only.",
        lambda: int(storage.fault() is None),
    ),
    Gauge(
        "stopped_jobs",
        "Recurring jobs that are paused, deleted or slowed too far.",
        lambda: len(beat_jobs.stopped()),
    ),
    Gauge(
        "partition_faults",
        "Days whose partitions should have been made or dropped by now.",
        lambda: len(retention.partition_faults()),
    ),
    Gauge(
        "unsent_notices",
        "Emails that no mail server has taken yet.",
        lambda: Notice.objects.filter(sent_at=None).count(),
    ),
    Gauge(
        "key_faults",
        "Dispatchers that cannot use Vault, or cannot open a secret.",
        lambda: len(key_faults.current()),
    ),
    Gauge("kafka_lag", "Kafka records not yet accepted.", service_status.kafka_lag),
    Gauge(
        "outbox_lag_seconds",
        "For how long a row may have waited in each outbox.",
        leases.lag_seconds,
        "outbox",
    ),
    Gauge(
        "unread_sources",
        "Redis lists, Kafka topics and outboxes that are meant for us and are not being read.",
        lambda: {kind.value: len(unread_sources.current(kind)) for kind in unread_sources.Kind},
        "kind",
    ),
    Gauge(
        "processes",
        "Processes with a heartbeat in the last WEBHOOKS_STALL_SECONDS.",
        lambda: {name: role.processes for name, role in service_status.heartbeats().items()},
        "role",
    ),
    Gauge(
        "heartbeat_age_seconds",
        "Since the newest heartbeat. Absent for a role that has never had one.",
        lambda: {
            name: role.silent_for.total_seconds()
            for name, role in service_status.heartbeats().items()
            if role.silent_for is not None
        },
        "role",
    ),
)


def exposition() -> bytes:
    return generate_latest(_FromDatabase())


class _FromDatabase(Collector):
    def collect(self) -> Iterator[Metric]:
        totals = counters.totals()
        for count in COUNTS:
            yield _counter(count, {t.label: t.count for t in totals if t.metric == count.tally})
        yield CounterMetricFamily(
            "webhooks_own_outages", "Outages that were taken to be ours.", Outage.objects.count()
        )
        for tally, help in LATENCIES.items():
            yield _histogram(tally, help, [t for t in totals if t.metric == tally])
        yield from map(_gauge, GAUGES)


def _counter(count: Count, found: Mapping[str, int]) -> Metric:
    family = CounterMetricFamily(f"webhooks_{count.name}", count.help, labels=_labels(count.label))
    for value in count.values:
        family.add_metric([value], sum(n for c, n in found.items() if count.value_of(c) == value))
    return family


def _histogram(name: str, help: str, cells: list[counters.Total]) -> Metric:
    found = {float(cell.label): cell.count for cell in cells}
    within = accumulate(found.get(bound, 0) for bound in LATENCY_BOUNDS_SECONDS)
    return HistogramMetricFamily(
        f"webhooks_{name}_seconds",
        f"{help} Holds, stops and replays are left out.",
        buckets=list(zip(map(floatToGoString, LATENCY_BOUNDS_SECONDS), within, strict=True)),
        sum_value=sum(cell.total for cell in cells),
    )


def _gauge(gauge: Gauge) -> Metric:
    family = GaugeMetricFamily(f"webhooks_{gauge.name}", gauge.help, labels=_labels(gauge.label))
    reading = gauge.read()
    for value, number in (reading if isinstance(reading, Mapping) else {"": reading}).items():
        family.add_metric([value], number)
    return family


def _labels(label: str) -> list[str]:
    return [label] if label else []
