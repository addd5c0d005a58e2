"""Counts since the service was installed. They are sums of tallies, so they never go backwards.

Tallies are therefore never deleted, only moved into coarser ones, each move in one transaction.
"""

from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import msgspec
from django.conf import settings
from django.db import transaction
from django.db.models import Max, Q, Sum
from django.db.models.functions import TruncHour
from django.utils import timezone

from webhooks import sql
from webhooks.models import Tally
from webhooks.reporting.tallies import Tallies

BY_MINUTE_FOR = timedelta(hours=25)
# Where everything older than the retention period is kept.
BEGINNING = datetime(2000, 1, 1, tzinfo=UTC)
STEP = 20_000
# A minute further ahead than this was counted by a clock that was wrong.
MOST_AHEAD = timedelta(minutes=2)

_HOUR = timedelta(hours=1)


class Total(msgspec.Struct):
    metric: str
    label: str
    count: int
    total: float


class _Taken(msgspec.Struct):
    count: int


def totals() -> list[Total]:
    return sql.fetch("reporting/tally_totals", Total, accepted=Tally.Metric.ACCEPTED.value)


def recent(metric: str, period: timedelta) -> Counter[str]:
    """One metric's counts by label."""
    now = timezone.now()
    cells = Tally.objects.filter(metric=metric, minute__range=(now - period, now + MOST_AHEAD))
    return Counter(dict(cells.values_list("label").annotate(sum=Sum("count"))))


def tally_acceptances() -> None:
    while True:
        with transaction.atomic():
            taken = sql.fetch("reporting/take_acceptances", _Taken, step=STEP)
            if taken:
                tallies = Tallies()
                tallies.add(Tally.Metric.ACCEPTED, count=sum(row.count for row in taken))
                tallies.save()
        if len(taken) < STEP:
            return


def coarsen(time_is_up: Callable[[], bool]) -> None:
    """Merge old minutes into hours, and hours past retention into one, an hour at a time."""
    now = timezone.now()
    _bring_back_from_the_future(now)
    expired = _hour_of(now - timedelta(days=settings.WEBHOOKS_RETENTION_DAYS))
    too_fine = Tally.objects.filter(
        Q(minute__gt=BEGINNING, minute__lt=expired)
        | Q(minute__lt=_hour_of(now - BY_MINUTE_FOR), minute__minute__gt=0)
    )
    for metric, hour in too_fine.values_list("metric", TruncHour("minute")).distinct():
        if time_is_up():
            return
        _move(metric, hour, hour + _HOUR, to=BEGINNING if hour < expired else hour)


def _bring_back_from_the_future(now: datetime) -> None:
    """Left where they are, these counts would raise alerts when the clock reaches them.

    Counts of attempts raise none, and stay: they tell `clock_jumps` that retries need moving back.
    """
    ahead = Tally.objects.filter(minute__gt=now + MOST_AHEAD).exclude(metric=Tally.Metric.ATTEMPTS)
    for metric, last in ahead.values_list("metric").annotate(last=Max("minute")):
        _move(metric, now + MOST_AHEAD, last + _HOUR, to=now.replace(second=0, microsecond=0))


@transaction.atomic
def _move(metric: str, since: datetime, until: datetime, *, to: datetime) -> None:
    tallies = Tallies()
    for cell in sql.fetch("reporting/take_tallies", Total, metric=metric, since=since, until=until):
        tallies.add(metric, cell.label, count=cell.count, value=cell.total)
    tallies.save(to)


def _hour_of(moment: datetime) -> datetime:
    return moment.replace(minute=0, second=0, microsecond=0)
