"""Which dates of deprecation and sunset a version may be given."""

from datetime import datetime, timedelta

from django.conf import settings
from django.utils import timezone

from merchants.models import PLATFORM
from webhooks.catalogue.snapshot import Catalogue
from webhooks.contract import event_filters
from webhooks.contract.refusals import Conflict, Invalid
from webhooks.models import Endpoint, EventType

# So that today's date can be the deprecation's, in any time zone and at any hour.
BACKDATING = timedelta(days=1)


def check(type_version: EventType, former: EventType | None, others: list[EventType]) -> None:
    """`former` is the version as it is stored, and `others` are its type's other versions."""
    deprecated_at, sunset_at = type_version.deprecated_at, type_version.sunset_at
    if deprecated_at and not type_version.live:
        raise Invalid("is for live versions, and this is a draft.", "deprecated_at")
    if sunset_at is None:
        return
    if deprecated_at is None or type_version.announced_at is None:
        raise Invalid("is required if there is a sunset.", "deprecated_at")
    # A deprecation that was announced elsewhere is only being recorded here, as when a new database
    # takes the catalogue. Then notice is owed only if an endpoint is on the version.
    long_ago = deprecated_at < timezone.now() - BACKDATING
    if not long_ago or (former and _has_endpoints(former)):
        # Merchants' notice starts when they are told, however far back the deprecation is dated.
        told = max(deprecated_at, type_version.announced_at - BACKDATING)
        _check_notice(told, sunset_at, former.sunset_at if former else None)
    if sunset_at < deprecated_at:
        raise Invalid("is before the deprecation.", "sunset_at")
    if not any(other.live and other.sunset_at is None for other in others):
        raise Conflict(
            f"would leave endpoints no version of {type_version.name} to move to. "
            "Make another live first.",
            "sunset_at",
        )


def _check_notice(told: datetime, sunset_at: datetime, former_sunset: datetime | None) -> None:
    days = settings.WEBHOOKS_SUNSET_NOTICE_DAYS
    # Putting a sunset off takes no notice away, even from an endpoint that joined late.
    postponed = former_sunset is not None and former_sunset < sunset_at
    if sunset_at - told < timedelta(days=days) and not postponed:
        raise Invalid(
            f"must give merchants {days:g} days' notice, counted from {told:%Y-%m-%dT%H:%M:%SZ}.",
            "sunset_at",
        )
    if sunset_at != former_sunset and sunset_at < timezone.now():
        raise Invalid("is in the past.", "sunset_at")


def _has_endpoints(type_version: EventType) -> bool:
    name = type_version.name
    catalogued = Catalogue().type(name)
    existing = Endpoint.objects.existing().exclude(merchant=PLATFORM, children=False)
    return any(
        event_filters.matches(events, name)
        and catalogued.resolve(pins.get(name)) == type_version.version
        for events, pins in existing.values_list("events", "versions")
    )
