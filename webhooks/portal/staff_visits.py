"""A visit by a link that staff made. They could open it themselves, so it is audited like admin."""

from collections.abc import Mapping
from typing import Any

from merchants import access_log, audit
from merchants.models import AuditEntry
from webhooks.models import Delivery, Event
from webhooks.portal import addresses
from webhooks.portal.models import Visit


def reader_of(visit: Visit) -> audit.Actor | None:
    """The member of staff who made its link, or None if it is the merchant's own."""
    if visit.key_id:
        return None
    invitations = AuditEntry.objects.filter(
        target=visit.merchant_id,
        action="portal.invited",
        actor_kind=audit.Kind.STAFF,
        detail__visit=str(visit),
    )
    username = invitations.order_by("-id").values_list("actor", flat=True).first()
    return audit.Actor.staff(f"{username} (portal visit {visit.id.hex[:8]})") if username else None


def show(visit: Visit, record: Event | Delivery) -> None:
    """From now on, the record's page holds its payload for this visit."""
    if (reader := reader_of(visit)) and not _has_read(reader, record):
        event_id = record.id if isinstance(record, Event) else record.event_id
        via = f"portal {record._meta.model_name}"
        access_log.record_read(reader, record.id, visit.merchant_id, via, [event_id])


def guard(visit: Visit, template: str, context: Mapping[str, Any]) -> dict[str, Any]:
    """Withhold a stored payload behind *Show*, or record the answer to a ping or a trial.

    Returns what to add to the page's context.
    """
    if template in ("event", "delivery"):
        record = context[template]
        if (reader := reader_of(visit)) and not _has_read(reader, record):
            handle = addresses.handle_of(visit.merchant_id)
            return {"show_url": addresses.url(handle, f"show_{template}", record.id)}
    elif (context.get("attempt") or context.get("verdicts")) and (reader := reader_of(visit)):
        events = [verdict.event.id for verdict in context.get("verdicts") or ()]
        target = context["endpoint"].id if context.get("endpoint") else "Filters"
        access_log.record_read(reader, target, visit.merchant_id, "portal endpoint", events)
    return {}


def _has_read(reader: audit.Actor, record: Event | Delivery) -> bool:
    """A delivery's page reloads itself, so one entry stands for the rest of the visit."""
    reads = AuditEntry.objects.filter(target=str(record.id), action=access_log.PAYLOAD_READ)
    return reads.filter(actor_kind=reader.kind, actor=reader.name).exists()
