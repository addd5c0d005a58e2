"""The two event types that every installation starts with. One that is deleted stays deleted."""

from typing import Any

from merchants.models import AuditEntry
from webhooks.models import EventType

_PAYMENT: dict[str, Any] = {
    "payment_id": {"type": "string", "minLength": 1, "maxLength": 255},
    "amount": {"type": "integer", "description": "In the currency's minor units, such as cents."},
    "currency": {"type": "string", "pattern": "^[A-Za-z]{3}$", "maxLength": 3},
    "order_id": {"type": ["string", "integer", "null"], "maxLength": 255},
    "metadata": {"type": ["object", "null"]},
}
_FAILURE: dict[str, Any] = {
    "failure_code": {"type": ["string", "null"]},
    "failure_message": {"type": ["string", "null"]},
}
_EXAMPLE = {"payment_id": "pay_8f3Kq2", "amount": 4999, "currency": "EUR", "order_id": "1234"}
_DECLINED = {"failure_code": "card_declined", "failure_message": "The card was declined."}


def install() -> None:
    _add("payment.captured", "A payment's money has been collected.", _PAYMENT, _EXAMPLE)
    _add(
        "payment.failed", "A payment did not go through.", _PAYMENT | _FAILURE, _EXAMPLE | _DECLINED
    )


def _add(name: str, description: str, fields: dict[str, Any], example: dict[str, Any]) -> None:
    schema = {
        "type": "object",
        "required": ["payment_id", "amount", "currency"],
        "properties": fields,
    }
    defaults = {"description": description, "schema": schema, "example": example}
    if not AuditEntry.objects.filter(target=f"{name} v1", action="event_type.deleted").exists():
        EventType.objects.get_or_create(name=name, version=1, defaults=defaults)
