"""How an endpoint is doing, read from roll-ups and never from the attempts themselves."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Min, Sum

from webhooks.contract.outcomes import Outcome
from webhooks.models import Delivery, Endpoint
from webhooks.models.attempt_count import DURATION_BOUNDS_MS, period_of

PERCENTILES = (50, 90, 95, 99)


@dataclass(frozen=True)
class Backlog:
    pending: int
    held: int
    oldest_at: datetime | None


@dataclass(frozen=True)
class Statistics:
    since: datetime
    attempts: int
    success_rate: float | None
    latency_ms: dict[str, int | None]
    failures: dict[str, int]
    backlog: Backlog


def of(endpoint: Endpoint, since: datetime) -> Statistics:
    """Count attempts from the start of the roll-up period that `since` falls in."""
    since = period_of(since)
    cells = endpoint.attempt_counts.filter(period__gte=since).values_list("outcome", "within_ms")
    outcomes: Counter[str] = Counter()
    durations: Counter[int] = Counter()
    for outcome, within_ms, count in cells.annotate(attempts=Sum("count")):
        outcomes[outcome] += count
        durations[within_ms] += count
    attempts = outcomes.total()
    delivered = outcomes.pop(Outcome.DELIVERED, 0)
    return Statistics(
        since=since,
        attempts=attempts,
        success_rate=delivered / attempts if attempts else None,
        latency_ms={f"p{rank}": percentile(durations, rank) for rank in PERCENTILES},
        failures=dict(outcomes.most_common()),
        backlog=backlog(endpoint),
    )


def percentile(durations: Counter[int], rank: int) -> int | None:
    """An estimate that takes the attempts to be spread evenly within each duration bucket."""
    remaining = durations.total() * rank / 100
    for lower, upper in zip((0, *DURATION_BOUNDS_MS), DURATION_BOUNDS_MS, strict=False):
        if 0 < remaining <= durations[upper]:
            return round(lower + (upper - lower) * remaining / durations[upper])
        remaining -= durations[upper]
    return None


def backlog(endpoint: Endpoint) -> Backlog:
    pending, held = (
        endpoint.deliveries.filter(status=status).aggregate(n=Count("*"), first=Min("created_at"))
        for status in (Delivery.Status.PENDING, Delivery.Status.HELD)
    )
    oldest_at = min(filter(None, [pending["first"], held["first"]]), default=None)
    return Backlog(pending["n"], held["n"], oldest_at)
