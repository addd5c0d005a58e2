"""Telling merchants that a version is going away, and moving those still on it at its sunset."""

from collections import defaultdict
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from merchants import audit
from merchants.models import PLATFORM, Merchant
from webhooks.catalogue import Catalogue, CataloguedType
from webhooks.contract import event_filters, schema_changes
from webhooks.endpoints import lifecycle
from webhooks.messaging import notices
from webhooks.models import Endpoint, EventType, Notice
from webhooks.subscriptions import content_filters, pins

WARNING = "deprecation"
REMINDER_DAYS = (7, 30)


def run() -> None:
    deprecated = list(EventType.objects.exclude(deprecated_at=None).defer("schema", "example"))
    if not deprecated:
        return
    for type_version, by_merchant in pinned_to(deprecated).items():
        catalogued = Catalogue().type(type_version.name)
        if type_version.status != EventType.Status.RETIRED:
            _warn(type_version, catalogued, by_merchant)
            continue
        for merchant_id, ids in by_merchant.items():
            _move(type_version, catalogued, Merchant.objects.get(id=merchant_id), ids)


def pinned_to(type_versions: list[EventType]) -> dict[EventType, dict[str, list[UUID]]]:
    """The subscribed endpoints of each version that has any, by merchant. A draft has none."""
    catalogue = Catalogue()
    firsts = [
        (type_version, catalogue.type(type_version.name).first)
        for type_version in type_versions
        if type_version.live
    ]
    found: dict[EventType, dict[str, list[UUID]]] = defaultdict(lambda: defaultdict(list))
    rows = (
        Endpoint.objects.existing()
        .exclude(merchant=PLATFORM, children=False)
        .values_list("id", "merchant_id", "events", "versions")
    )
    for id, merchant_id, events, versions in rows:
        for type_version, first in firsts:
            on_it = versions.get(type_version.name, first) == type_version.version
            if on_it and event_filters.matches(events, type_version.name):
                found[type_version][merchant_id].append(id)
    return {type_version: dict(by_merchant) for type_version, by_merchant in found.items()}


def _warn(
    type_version: EventType, catalogued: CataloguedType, by_merchant: dict[str, list[UUID]]
) -> None:
    """Email each merchant when it is deprecated, when its sunset moves, and as that comes near."""
    left = type_version.sunset_at - timezone.now() if type_version.sunset_at else timedelta.max
    stage = next((days for days in REMINDER_DAYS if left <= timedelta(days=days)), 0)
    prefix = (
        f"{WARNING}:{type_version.id}:{type_version.announced_at}:{type_version.sunset_at}:{stage}:"
    )
    told = set(Notice.objects.filter(key__startswith=prefix).values_list("key", flat=True))
    untold = [id for id in by_merchant if prefix + id not in told]
    others = [version for version in catalogued.live if version != type_version.version]
    for merchant in Merchant.objects.filter(id__in=untold):
        ends = (
            f"ends on {type_version.sunset_at:%Y-%m-%d}"
            if type_version.sunset_at
            else "is deprecated"
        )
        notices.queue(
            prefix + merchant.id,
            merchant,
            f"Version {type_version.version} of {type_version.name} webhooks {ends}",
            "webhooks/email/version_deprecated.txt",
            endpoints=Endpoint.objects.filter(id__in=by_merchant[merchant.id]),
            **_about(type_version, catalogued, max(others, default=None)),
        )


@transaction.atomic
def _move(
    type_version: EventType, catalogued: CataloguedType, merchant: Merchant, ids: list[UUID]
) -> None:
    """Publishing has treated them as moved since the sunset. This records it, and tells them.

    One whose filters have lapsed keeps its stored pin, which is what holds its deliveries.
    """
    target = catalogued.resolve(type_version.version)
    key = f"sunset:{type_version.id}:{type_version.sunset_at}"
    subject = f"Your {type_version.name} webhooks have moved to version {target}"
    about = _about(type_version, catalogued, target)
    moved = []
    locked = Endpoint.objects.existing().select_for_update(no_key=True)
    for endpoint in locked.filter(id__in=ids).order_by("id"):
        # The merchant, or another run, may have moved it since it was listed.
        if not pins.stored(endpoint, catalogued) == type_version.version != target:
            continue
        if lapsed := content_filters.lapsed(endpoint).get(type_version.name):
            notices.queue(
                f"{key}:{endpoint.id}",
                merchant,
                f"{subject}, and are held until you save your filters",
                "webhooks/email/filters_lapsed.txt",
                endpoint=endpoint,
                lapsed=lapsed,
                retention_days=settings.WEBHOOKS_RETENTION_DAYS,
                **about,
            )
            continue
        with lifecycle.changing(endpoint):
            changed = audit.assign(
                endpoint, {"versions": endpoint.versions | {type_version.name: target}}
            )
            lifecycle.log(audit.SYSTEM, "updated", endpoint, reason="sunset", **changed)
        moved.append(endpoint)
    if moved:
        template = "webhooks/email/version_retired.txt"
        notices.queue(f"{key}:{merchant.id}", merchant, subject, template, moved=moved, **about)


def _about(
    type_version: EventType, catalogued: CataloguedType, successor: int | None
) -> dict[str, object]:
    old, new = (
        catalogued.schemas[n].fields
        for n in (type_version.version, successor or type_version.version)
    )
    return {
        "kind": type_version,
        "successor": successor,
        "changes": schema_changes.between(old, new),
    }
