"""What an endpoint's page says of its released deliveries, its secrets and its versions."""

from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from merchants.models import AuditEntry
from webhooks.models import Delivery, Endpoint, EventType, Secret
from webhooks.subscriptions import pins

Status = Delivery.Status


@dataclass(frozen=True)
class Drain:
    """What has become of the deliveries that were held when the last suspension ended."""

    started_at: datetime
    total: int
    waiting: int
    dead: int

    @property
    def delivered(self) -> int:
        return self.total - self.waiting - self.dead


@dataclass(frozen=True)
class Secrets:
    current: Secret | None
    retiring: Secret | None


def drain(endpoint: Endpoint) -> Drain | None:
    """None unless the endpoint is active and the end of a suspension released something."""
    changes = AuditEntry.objects.filter(target=str(endpoint.id), action="endpoint.resumed")
    resumed = changes.order_by("id").last() if endpoint.status == Endpoint.Status.ACTIVE else None
    if resumed is None or not resumed.detail["released"]:
        return None
    earlier = endpoint.deliveries.filter(created_at__lte=resumed.created_at)
    # In this order, a delivery that dies between the two counts is never taken for delivered.
    waiting = earlier.filter(status__in=[Status.HELD, Status.PENDING]).count()
    dead = earlier.filter(status=Status.DEAD, settled_at__gt=resumed.created_at).count()
    total = max(resumed.detail["released"], waiting + dead)
    return Drain(resumed.created_at, total, waiting, dead)


def secrets(endpoint: Endpoint) -> Secrets:
    owned = endpoint.secrets.defer("sealed")
    return Secrets(
        owned.filter(expires_at=None).first(), owned.filter(expires_at__gt=timezone.now()).first()
    )


def versions(endpoint: Endpoint) -> list[EventType]:
    pinned = pins.of(endpoint)
    kinds = EventType.objects.filter(name__in=pinned, live=True).defer("schema", "example")
    return [kind for kind in kinds if kind.version == pinned[kind.name]]
