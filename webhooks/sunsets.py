"""Telling merchants that a version is going away, and moving those still on it at its sunset."""

from collections import defaultdict
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from merchants import audit
from merchants.models import Merchant
from webhooks import content_filters, endpoints, notices, pins
from webhooks.catalogue import Catalogue, Lineage
from webhooks.contract import event_filters, schema_changes
from webhooks.models import Endpoint, EventType, Notice

WARNING = "deprecation"
REMINDER_DAYS = (7, 30)


def run() -> None:
    deprecated = list(EventType.objects.exclude(deprecated_at=None).defer("schema", "example"))
    if not deprecated:
        return
    for kind, by_merchant in pinned_to(deprecated).items():
        lineage = Catalogue().lineage(kind.name)
        if kind.status != EventType.Status.RETIRED:
            _warn(kind, lineage, by_merchant)
            continue
        for merchant_id, ids in by_merchant.items():
            _move(kind, lineage, Merchant.objects.get(id=merchant_id), ids)


def pinned_to(kinds: list[EventType]) -> dict[EventType, dict[str, list[UUID]]]:
    """The subscribed endpoints of each version that has any, by merchant."""
    catalogue = Catalogue()
    firsts = [(kind, catalogue.lineage(kind.name).first) for kind in kinds]
    found: dict[EventType, dict[str, list[UUID]]] = defaultdict(lambda: defaultdict(list))
    rows = Endpoint.objects.existing().values_list("id", "merchant_id", "events", "versions")
    for id, merchant_id, events, versions in rows:
        for kind, first in firsts:
            on_it = versions.get(kind.name, first) == kind.version
            if on_it and event_filters.matches(events, kind.name):
                found[kind][merchant_id].append(id)
    return {kind: dict(by_merchant) for kind, by_merchant in found.items()}


def _warn(kind: EventType, lineage: Lineage, by_merchant: dict[str, list[UUID]]) -> None:
    """Once when it is deprecated or its sunset moves, and again as the sunset comes near."""
    left = kind.sunset_at - timezone.now() if kind.sunset_at else timedelta.max
    stage = next((days for days in REMINDER_DAYS if left <= timedelta(days=days)), 0)
    prefix = f"{WARNING}:{kind.id}:{kind.announced_at}:{kind.sunset_at}:{stage}:"
    told = set(Notice.objects.filter(key__startswith=prefix).values_list("key", flat=True))
    untold = [id for id in by_merchant if prefix + id not in told]
    others = [version for version in lineage.live if version != kind.version]
    for merchant in Merchant.objects.filter(id__in=untold):
        ends = f"ends on {kind.sunset_at:%Y-%m-%d}" if kind.sunset_at else "is deprecated"
        notices.queue(
            prefix + merchant.id,
            merchant,
            f"Version {kind.version} of {kind.name} webhooks {ends}",
            "webhooks/email/version_deprecated.txt",
            endpoints=Endpoint.objects.filter(id__in=by_merchant[merchant.id]),
            **_about(kind, lineage, max(others, default=None)),
        )


@transaction.atomic
def _move(kind: EventType, lineage: Lineage, merchant: Merchant, ids: list[UUID]) -> None:
    """Publishing has treated them as moved since the sunset. This records it, and tells them.

    One whose filters have lapsed keeps its stored pin, which is what holds its deliveries.
    """
    target = lineage.resolve(kind.version)
    key = f"sunset:{kind.id}:{kind.sunset_at}"
    subject = f"Your {kind.name} webhooks have moved to version {target}"
    about = _about(kind, lineage, target)
    moved = []
    locked = Endpoint.objects.existing().select_for_update(no_key=True)
    for endpoint in locked.filter(id__in=ids).order_by("id"):
        # The merchant, or another run, may have moved it since it was listed.
        if not pins.stored(endpoint, lineage) == kind.version != target:
            continue
        if lapsed := content_filters.lapsed(endpoint).get(kind.name):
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
        with endpoints.changing(endpoint):
            changed = audit.assign(endpoint, {"versions": endpoint.versions | {kind.name: target}})
            endpoints.log(audit.SYSTEM, "updated", endpoint, reason="sunset", **changed)
        moved.append(endpoint)
    if moved:
        template = "webhooks/email/version_retired.txt"
        notices.queue(f"{key}:{merchant.id}", merchant, subject, template, moved=moved, **about)


def _about(kind: EventType, lineage: Lineage, successor: int | None) -> dict[str, object]:
    old, new = (lineage.shapes[n].fields for n in (kind.version, successor or kind.version))
    return {
        "kind": kind,
        "successor": successor,
        "changes": schema_changes.between(old, new),
        "site": settings.WEBHOOKS_PUBLIC_URL,
    }
