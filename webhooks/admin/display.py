"""How values look on a page."""

from collections.abc import Iterable
from datetime import datetime

from django.contrib.admin.utils import quote
from django.db.models import Model
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.http import urlencode

from webhooks.contract import urls
from webhooks.models import Delivery, Endpoint, Event, RejectedPublish
from webhooks.support.wording import (
    NOTHING,
    badge,
    counted,
    masked,
    moment,
    percentage,
    relative,
    span,
    status,
    tone_of,
)

# These are shared with the portal, and imported here so that a page needs only this module.
__all__ = [
    "NOTHING",
    "badge",
    "counted",
    "moment",
    "percentage",
    "relative",
    "span",
    "status",
    "tone_of",
]


def url_of(record: Model, action: str = "") -> str:
    prefix = f"admin:{record._meta.app_label}_{record._meta.model_name}"
    if action:
        return reverse(f"{prefix}_act", args=[quote(record.pk), action])
    return reverse(f"{prefix}_change", args=[quote(record.pk)])


def list_url(model: type[Model], **filters: object) -> str:
    url = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
    return f"{url}?{urlencode({k: str(v) for k, v in filters.items()})}" if filters else url


def link(record: Model, text: object = None) -> str:
    return format_html('<a href="{}">{}</a>', url_of(record), text or name_of(record))


def name_of(record: Model) -> str:
    if isinstance(record, Event):
        reference = record.order_id or record.payment_id or record.subject
        return " · ".join(filter(None, (record.type, reference, "test" * record.test)))
    if isinstance(record, RejectedPublish):
        reference = record.order_id or record.payment_id or record.subject
        return masked(" · ".join(filter(None, (record.type, reference)))) or str(record)
    return name_of(record.event) if isinstance(record, Delivery) else str(record)


def receiver(endpoint: Endpoint) -> str:
    return format_html("{}<small>{}</small>", link(endpoint.merchant), link(endpoint))


def rejected_link(rejected: RejectedPublish) -> str:
    """Its merchant is not a link, since there may be no such merchant."""
    return format_html("{}<small>{}</small>", link(rejected), masked(rejected.merchant))


def value(anything: object) -> object:
    if isinstance(anything, datetime):
        return moment(anything)
    if isinstance(anything, Model):
        return link(anything)
    if isinstance(anything, bool):
        return "Yes" if anything else "No"
    return NOTHING if anything in (None, "") else anything


def lines(parts: Iterable[object]) -> str:
    return format_html_join("", "<div>{}</div>", ((part,) for part in parts))


def latest_deliveries(event: Event) -> list[Delivery]:
    """An event's latest delivery to each endpoint."""
    by_age = sorted(event.deliveries.all(), key=lambda delivery: delivery.id)
    return list({delivery.endpoint_id: delivery for delivery in by_age}.values())


def delivery_badges(event: Event) -> str:
    badges = ((url_of(delivery), status(delivery)) for delivery in latest_deliveries(event))
    return format_html_join(" ", '<a href="{}">{}</a>', badges) or badge("Not sent")


def address(url: str) -> str:
    """Some receivers take a credential in the query, so staff do not see it."""
    return urls.without_query(url) + ("?[hidden]" if "?" in url else "")
