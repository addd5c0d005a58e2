"""Counts since the service was installed. They are sums of tallies, so they never go backwards.

Tallies are therefore never deleted, only moved into coarser ones, each move in one transaction.
"""

from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import msgspec
from django.conf import settings
from django.db import transaction
from django.db.models import Max, Min, Q, QuerySet, Sum
from django.db.models.functions import TruncHour
from django.utils import timezone

from webhooks import sql
from webhooks.models import Tally
from webhooks.reporting.tallies import Tallies

BY_MINUTE_FOR = timedelta(hours=25)
# Where everything older than the retention period is kept.
BEGINNING = datetime(2000, 1, 1, tzinfo=UTC)
STEP = 20_000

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
    cells = Tally.objects.filter(metric=metric, minute__gte=timezone.now() - period)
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
    expired = _hour_of(now - timedelta(days=settings.WEBHOOKS_RETENTION_DAYS))
    too_fine = Tally.objects.filter(
        Q(minute__gt=BEGINNING, minute__lt=expired)
        | Q(minute__lt=_hour_of(now - BY_MINUTE_FOR), minute__minute__gt=0)
    )
    for metric, hour in too_fine.values_list("metric", TruncHour("minute")).distinct():
        if time_is_up():
            return
        _move(metric, hour, hour + _HOUR, to=BEGINNING if hour < expired else hour)


def merge(tallies: QuerySet[Tally], *, to: datetime) -> None:
    """Move everything from each metric's first minute among these to its last into one minute."""
    for metric, first, last in tallies.values_list("metric").annotate(Min("minute"), Max("minute")):
        _move(metric, first, last + timedelta(minutes=1), to=to.replace(second=0, microsecond=0))


@transaction.atomic
def _move(metric: str, since: datetime, until: datetime, *, to: datetime) -> None:
    tallies = Tallies()
    for cell in sql.fetch("reporting/take_tallies", Total, metric=metric, since=since, until=until):
        tallies.add(metric, cell.label, count=cell.count, value=cell.total)
    tallies.save(to)


def _hour_of(moment: datetime) -> datetime:
    return moment.replace(minute=0, second=0, microsecond=0)
