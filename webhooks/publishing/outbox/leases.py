"""Which reader has each outbox, and how far behind it is. Both are kept in our own database.

A lease only saves a second reader from repeating the first one's work. If two do read at once,
each row still makes one event, and in the same order.
"""

import time
from collections.abc import Collection
from datetime import timedelta

from django.db.models import F, Q
from django.db.models.functions import Now

from webhooks.contract.clocks import TOLERANCE
from webhooks.models import Outbox
from webhooks.reporting.heartbeats import this_process

# Another reader takes an outbox whose lease has not been renewed for this long.
LEASE = timedelta(seconds=5)
# An outbox that no reader has tried for this long is taken to be retired.
FORGET_AFTER = timedelta(days=1)


def take(name: str, read_until: float | None) -> bool:
    """Take or renew the lease, and return whether this process has it.

    `read_until` is on the monotonic clock. It is None if we have learned nothing since last time.
    """
    free = Q(reader__in=["", this_process()]) | ~Q(
        renewed_at__range=(Now() - LEASE, Now() + TOLERANCE)
    )
    lease = {"reader": this_process(), "renewed_at": Now()}
    if read_until is not None:
        lease["read_until"] = Now() - timedelta(seconds=time.monotonic() - read_until)
    if Outbox.objects.filter(free, name=name).update(**lease):
        return True
    return Outbox.objects.get_or_create(name=name, defaults={"read_until": Now(), **lease})[1]


def give_up(name: str) -> None:
    Outbox.objects.filter(name=name, reader=this_process()).update(reader="")


def forget_all_but(names: Collection[str]) -> None:
    """Stop reporting the lag of outboxes that have been taken out of the settings."""
    Outbox.objects.filter(renewed_at__lt=Now() - LEASE).exclude(name__in=names).delete()


def lag_seconds() -> dict[str, float]:
    """For how long a row may have waited in each outbox. It grows while nobody can look."""
    known = Outbox.objects.filter(renewed_at__gte=Now() - FORGET_AFTER)
    lags = known.annotate(lag=Now() - F("read_until")).values_list("name", "lag")
    return {name: max(lag.total_seconds(), 0) for name, lag in lags}
