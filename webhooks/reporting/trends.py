"""Traffic over time, for charts. It is read from the roll-ups, never from the attempts."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from django.db.models import Q, QuerySet, Sum
from django.utils import timezone

from webhooks.contract.outcomes import Outcome
from webhooks.models import AttemptCount, Delivery, Endpoint, Tally
from webhooks.models.attempt_count import period_of
from webhooks.reporting.capped_counts import CappedCount

AGES = {
    "Under a minute": timedelta(minutes=1),
    "Under an hour": timedelta(hours=1),
    "Under a day": timedelta(days=1),
    "Older": timedelta(days=3650),
}


@dataclass(frozen=True)
class Span:
    """The time up to now, in steps that start at round times."""

    label: str
    step: timedelta
    steps: int

    def start_of(self, time: datetime) -> datetime:
        seconds = self.step.total_seconds()
        return datetime.fromtimestamp(time.timestamp() // seconds * seconds, UTC)

    def times(self) -> list[datetime]:
        last = self.start_of(timezone.now())
        return [last - self.step * back for back in reversed(range(self.steps))]


SERVICE_SPANS = {
    "hour": Span("Hour", timedelta(minutes=1), 60),
    "day": Span("24 hours", timedelta(minutes=30), 48),
    "week": Span("7 days", timedelta(hours=3), 56),
}
# An endpoint's roll-up is no finer than five minutes.
ENDPOINT_SPANS = SERVICE_SPANS | {"hour": Span("Hour", timedelta(minutes=5), 12)}


@dataclass(frozen=True)
class Trend:
    """For each step, the attempts by outcome and, for one endpoint, by their duration's bound."""

    times: list[datetime]
    outcomes: list[Counter[str]]
    durations: list[Counter[int]]

    @property
    def delivered(self) -> list[int]:
        return [step[Outcome.DELIVERED] for step in self.outcomes]

    @property
    def failed(self) -> list[int]:
        return [step.total() - step[Outcome.DELIVERED] for step in self.outcomes]

    @property
    def failures(self) -> Counter[str]:
        total = sum(self.outcomes, Counter[str]())
        del total[Outcome.DELIVERED]
        return total


@dataclass(frozen=True)
class Failing:
    endpoint: Endpoint
    failed: int
    attempts: int


@dataclass(frozen=True)
class AgeGroup:
    label: str
    since: datetime
    until: datetime
    count: CappedCount


def of_service(span: Span) -> Trend:
    times = span.times()
    outcomes: dict[datetime, Counter[str]] = defaultdict(Counter)
    cells = Tally.objects.filter(metric=Tally.Metric.ATTEMPTS, minute__gte=times[0])
    for minute, outcome, count in cells.values_list("minute", "label", "count"):
        outcomes[span.start_of(minute)][outcome] += count
    return Trend(times, [outcomes[time] for time in times], [])


def of_endpoint(endpoint: Endpoint, span: Span) -> Trend:
    times = span.times()
    outcomes: dict[datetime, Counter[str]] = defaultdict(Counter)
    durations: dict[datetime, Counter[int]] = defaultdict(Counter)
    cells = endpoint.attempt_counts.filter(period__gte=times[0])
    for period, outcome, bound, count in cells.values_list(
        "period", "outcome", "within_ms", "count"
    ):
        start = span.start_of(period)
        outcomes[start][outcome] += count
        durations[start][bound] += count
    return Trend(times, [outcomes[time] for time in times], [durations[time] for time in times])


def worst_endpoints(since: datetime, most: int) -> list[Failing]:
    """Those with the most failed attempts."""
    recent = AttemptCount.objects.filter(period__gte=since).values_list("endpoint")
    failed = Sum("count", filter=~Q(outcome=Outcome.DELIVERED))
    totals = recent.annotate(failed=failed, attempts=Sum("count")).filter(failed__gt=0)
    worst = list(totals.order_by("-failed")[:most])
    endpoints = Endpoint.objects.select_related("merchant", "state").in_bulk(
        [row[0] for row in worst]
    )
    return [Failing(endpoints[id], failed, attempts) for id, failed, attempts in worst]


def failures(outcome: str | None, since: datetime | None) -> QuerySet[AttemptCount]:
    """The roll-up's counts of one kind of failure, or of any."""
    wanted = Q(outcome=outcome) if outcome else ~Q(outcome=Outcome.DELIVERED)
    return AttemptCount.objects.filter(wanted, Q(period__gte=period_of(since)) if since else Q())


def backlog_by_age(endpoint: Endpoint, status: Delivery.Status) -> list[AgeGroup]:
    now, groups = timezone.now(), []
    waiting = endpoint.deliveries.filter(status=status).order_by("created_at").values("created_at")
    ages = pairwise([-timedelta(days=1), *AGES.values()])
    for label, (least, most) in zip(AGES, ages, strict=True):
        rows = waiting.filter(created_at__gte=now - most, created_at__lt=now - least)
        groups.append(AgeGroup(label, now - most, now - least, CappedCount.of(rows)))
    return groups
