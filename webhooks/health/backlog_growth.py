"""Finding endpoints whose backlog keeps growing because of their own `rate_limit`.

Such an endpoint has been sent all that its limit allows for a quarter of an hour, and in the last
ten minutes of that, more events were published for it than it was sent. The first five minutes are
left out so that a single burst does not count. Neither does a backlog that is draining, or one at
an endpoint that is too slow to reach its limit.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import F, QuerySet, Sum
from django.utils import timezone

from webhooks import sql
from webhooks.models import Delivery, Endpoint
from webhooks.models.attempt_count import PERIOD, period_of
from webhooks.models.delivery import has_deliveries

# For how long an endpoint must have been at its limit.
AT_LIMIT_FOR = 3 * PERIOD
# The end of that time, over which its arrivals are compared with its requests.
GROWING_FOR = 2 * PERIOD
# The share of its limit that counts as all of it, since a dispatcher misses a few slots.
AT_LIMIT = 0.9
# There is no backlog to speak of until an event has waited this long for its first attempt.
LATE = timedelta(minutes=1)


class Growth(NamedTuple):
    """The events published for an endpoint during `GROWING_FOR`, and the requests sent to it."""

    published: int
    sent: int


def measured_until() -> datetime:
    """The end of the last period for which attempts have been counted in full."""
    return period_of(timezone.now())


def at_their_limit() -> QuerySet[Endpoint]:
    """It reads only the counts of attempts, so its cost does not depend on any backlog."""
    until = measured_until()
    endpoints = Endpoint.objects.filter(
        status=Endpoint.Status.ACTIVE,
        state__paused_since=None,
        attempt_counts__period__gte=until - AT_LIMIT_FOR,
        attempt_counts__period__lt=until,
    )
    least = F("rate_limit") * (AT_LIMIT_FOR.total_seconds() * AT_LIMIT)
    return endpoints.alias(sent=Sum("attempt_counts__count")).filter(sent__gte=least)


def of(endpoint: Endpoint) -> Growth | None:
    """For an endpoint that is at its limit. None if its backlog is not growing."""
    until = measured_until()
    since = until - GROWING_FOR
    late = has_deliveries(
        Delivery.Status.PENDING,
        created_at__lt=timezone.now() - LATE,
        attempt_count=0,
        # One with a higher priority is late because of a stop.
        priority__lte=Delivery.Priority.BLOCKED,
    )
    arrivals = endpoint.deliveries.filter(
        # Naming every status lets the index of the delivery log find the range of times.
        status__in=Delivery.Status.values,
        created_at__gte=since,
        created_at__lt=until,
        trigger=Delivery.Trigger.PUBLISH,
    )
    with sql.indexed_read():
        if not Endpoint.objects.filter(late, id=endpoint.id).exists():
            return None
        published = arrivals.count()
    counts = endpoint.attempt_counts.filter(period__gte=since, period__lt=until)
    sent = counts.aggregate(sent=Sum("count", default=0))["sent"]
    return Growth(published, sent) if published > sent else None
