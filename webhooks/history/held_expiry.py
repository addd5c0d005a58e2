"""A delivery is held for one retention period at most. Its merchant is warned before that ends.

The same goes for one that waits behind an earlier event at an ordered endpoint, or for a stop.
"""

from collections.abc import Callable
from datetime import datetime, timedelta
from urllib.parse import urlsplit

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from webhooks import sql
from webhooks.deliveries import ordering
from webhooks.history import replay
from webhooks.messaging import notices
from webhooks.models import Delivery, Endpoint, EndpointState, Notice, Stop, Tally
from webhooks.models.delivery import has_deliveries
from webhooks.reporting import statistics
from webhooks.reporting.tallies import Tallies
from webhooks.subscriptions import content_filters

WARNING = "held-expiry"
STEP = 1000

Status = Delivery.Status
BLOCKED = Delivery.Priority.BLOCKED


def warn() -> None:
    """Email merchants whose held deliveries will soon expire, once per change to the endpoint."""
    for endpoint in _holding_since(replay.window_start() + _warning_time()):
        key = f"{WARNING}:{endpoint.id}:{endpoint.revision}"
        if Notice.objects.filter(key=key).exists():
            continue
        backlog = statistics.backlog(endpoint)
        blocked = ordering.blocked().filter(endpoint=endpoint).count()
        stopped = endpoint.deliveries.filter(status=Status.PENDING, priority__in=_stops()).count()
        now = timezone.now()
        ages_out = (backlog.oldest_at or now) + timedelta(days=settings.WEBHOOKS_RETENTION_DAYS)
        notices.queue(
            key,
            endpoint.merchant,
            f"Webhooks held for {urlsplit(str(endpoint)).hostname} are about to expire",
            "webhooks/email/held_expiring.txt",
            endpoint=endpoint,
            held=backlog.held + blocked + stopped,
            stopped=stopped,
            blocked=blocked,
            lapsed=list(content_filters.lapsed(endpoint)),
            deadline=max(ages_out, now + _least_warning_time()),
            retention_days=settings.WEBHOOKS_RETENTION_DAYS,
        )


def expire(time_is_up: Callable[[], bool]) -> None:
    cutoff = replay.window_start()
    for endpoint in _holding_since(cutoff):
        warned = endpoint.merchant.notices.filter(
            key__startswith=f"{WARNING}:{endpoint.id}:",
            created_at__lte=timezone.now() - _least_warning_time(),
        )
        while not time_is_up() and warned.exists() and _expire_step(endpoint, cutoff) == STEP:
            pass


def _warning_time() -> timedelta:
    """A tenth of the retention period, which is three days by default."""
    return timedelta(days=settings.WEBHOOKS_RETENTION_DAYS) / 10


def _least_warning_time() -> timedelta:
    """The notice that a merchant still gets if beat was down or retention was shortened."""
    return _warning_time() / 3


def _stops() -> QuerySet[Stop, int]:
    """The priorities of the deliveries that wait for a stop."""
    return Stop.objects.in_force().values_list("priority", flat=True)


def _holding_since(moment: datetime) -> list[Endpoint]:
    old = Q(has_deliveries(Status.HELD, created_at__lt=moment))
    unfiltered = Q(
        has_deliveries(Status.HELD, created_at__lt=moment, unfiltered_type__isnull=False)
    )
    # Whatever else is held at an active endpoint is in the middle of being released.
    active = Q(status=Endpoint.Status.ACTIVE)
    blocked = Q(ordered=True) & Q(
        has_deliveries(Status.PENDING, created_at__lt=moment, priority=BLOCKED)
    )
    stopped = Q(has_deliveries(Status.PENDING, created_at__lt=moment, priority__in=_stops()))
    holding = Endpoint.objects.existing().filter(
        (~active & old) | (active & (unfiltered | blocked | stopped))
    )
    with sql.indexed_read():
        return list(holding.select_related("merchant"))


@transaction.atomic
def _expire_step(endpoint: Endpoint, cutoff: datetime) -> int:
    # Recording also locks an endpoint's state before its deliveries.
    state = EndpointState.objects.select_for_update(no_key=True).get(endpoint=endpoint)
    waiting = Q(status=Status.HELD)
    if endpoint.status == Endpoint.Status.ACTIVE:
        waiting &= Q(unfiltered_type__isnull=False)
        waiting |= Q(status=Status.PENDING, priority=BLOCKED)
        waiting |= Q(status=Status.PENDING, priority__in=_stops())
    aged = endpoint.deliveries.queued().filter(waiting, created_at__lt=cutoff)
    oldest = aged.order_by("created_at", "id").select_for_update(no_key=True, skip_locked=True)
    ids = list(oldest.values_list("id", flat=True)[:STEP])
    Delivery.objects.queued().filter(id__in=ids).update(
        due_at=None,
        status=Status.DEAD,
        reason=Delivery.Reason.HELD_TOO_LONG,
        settled_at=timezone.now(),
    )
    state.unannounced_deaths += len(ids)
    state.save(update_fields=["unannounced_deaths"])
    tallies = Tallies()
    tallies.add(Tally.Metric.SETTLED, Status.DEAD.value, count=len(ids))
    tallies.save()
    return len(ids)
