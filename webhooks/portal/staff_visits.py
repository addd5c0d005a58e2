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
    if visit.made_by is None:
        return None
    return audit.Actor.staff(f"{visit.made_by.username} (portal visit {visit.id.hex[:8]})")


def show(visit: Visit, record: Event | Delivery) -> None:
    """From now on, the record's page holds its payload for this visit."""
    if (reader := reader_of(visit)) and not _has_read(reader, record):
        event = record if isinstance(record, Event) else record.event
        via = f"portal {record._meta.model_name}"
        access_log.record_read(reader, record.id, event.merchant_id, via, [event.id])


def guard(visit: Visit, template: str, context: Mapping[str, Any]) -> dict[str, Any]:
    """Withhold a stored payload behind *Show*, or record a page that shows what admin would not.

    Returns what to add to the page's context.
    """
    if template in ("event", "delivery"):
        record = context[template]
        if (reader := reader_of(visit)) and not _has_read(reader, record):
            handle = addresses.handle_of(visit.merchant_id)
            return {"show_url": addresses.url(handle, f"show_{template}", record.id)}
    elif _shows_at_once(template, context) and (reader := reader_of(visit)):
        events = [verdict.event.id for verdict in context.get("verdicts") or ()]
        target = context["endpoint"].id if context.get("endpoint") else "Filters"
        access_log.record_read(reader, target, visit.merchant_id, "portal endpoint", events)
    return {}


def _shows_at_once(template: str, context: Mapping[str, Any]) -> bool:
    """The answer to a ping or a trial, or a query, which an endpoint's form needs to keep it."""
    if context.get("attempt") or context.get("verdicts"):
        return True
    if template == "endpoint_form" and (endpoint := context.get("endpoint")):
        return "?" in endpoint.url or "?" in (endpoint.oauth or {}).get("token_url", "")
    return False


def _has_read(reader: audit.Actor, record: Event | Delivery) -> bool:
    """A delivery's page reloads itself, so one entry stands for the rest of the visit."""
    reads = AuditEntry.objects.filter(target=str(record.id), action=access_log.PAYLOAD_READ)
    return reads.filter(actor_kind=reader.kind, actor=reader.name).exists()
