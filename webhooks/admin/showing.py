"""The *Show* button. A record's page holds its payload, request or answer only after a press."""

from typing import Any
from uuid import UUID

from django.contrib.admin.utils import quote
from django.db.models import Model
from django.http import HttpRequest
from django.urls import reverse

from merchants import access_log
from merchants.models import Merchant
from webhooks.admin import payloads
from webhooks.admin.actions import actor_of
from webhooks.inbound.models import Receipt
from webhooks.models import Delivery, Event, Notice, RejectedPublish

# The records that have something to show. An email can quote what a receiver answered.
MODELS = (Event, Delivery, RejectedPublish, Receipt, Notice)


def context(request: HttpRequest, record: Model, *, shown: bool) -> dict[str, Any]:
    """Templates test `shown`, and otherwise include `desk/withheld.html`, which has the button."""
    if not (isinstance(record, MODELS) and request.user.has_perm(payloads.PERMISSION)):
        return {}
    route = f"admin:{record._meta.app_label}_{record._meta.model_name}_show"
    return {"shown": shown, "show_url": reverse(route, args=[quote(record.pk)])}


def record_read(request: HttpRequest, record: Model) -> None:
    noun = record._meta.verbose_name
    target = record.pk if isinstance(record.pk, UUID) else f"{noun} {record.pk}"
    merchant_id, event_id = _about(record)
    events = [event_id] if event_id else []
    access_log.record_read(actor_of(request), target, merchant_id, f"admin {noun}", events)


def _about(record: Model) -> tuple[str | None, UUID | None]:
    """The merchant and the event whose data it holds."""
    match record:
        case Event():
            return record.merchant_id, record.id
        case Delivery():
            return record.event.merchant_id, record.event_id
        case RejectedPublish():
            return _if_known(record.merchant), record.replayed_as
        case Receipt():
            return _if_known(record.merchant), record.published_as
        case Notice():
            return record.merchant_id, None
    raise TypeError(record)


def _if_known(merchant_id: str | None) -> str | None:
    """A publisher or a provider can name a merchant that does not exist."""
    return Merchant.objects.filter(id=merchant_id).values_list("id", flat=True).first()
