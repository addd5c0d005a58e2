"""How values look on a page."""

from collections.abc import Iterable
from datetime import datetime

from django.contrib.admin.utils import quote
from django.db.models import Model
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.http import urlencode

from merchants.models import Merchant
from webhooks.models import Delivery, Endpoint, Event, RejectedPublish
from webhooks.support import wording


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
    if isinstance(record, Endpoint):
        return wording.endpoint_name(record)
    if isinstance(record, Merchant) and record.deleted_at:
        return f"{record} · {record.id}"
    if isinstance(record, Event):
        reference = record.order_id or record.payment_id or record.subject
        return " · ".join(filter(None, (record.type, reference, "test" * record.test)))
    if isinstance(record, RejectedPublish):
        reference = record.order_id or record.payment_id or record.subject
        return wording.masked(" · ".join(filter(None, (record.type, reference)))) or str(record)
    if isinstance(record, Delivery):
        # At a parent's endpoint, the row would otherwise name only the parent.
        whose = record.event.merchant_id
        own = whose == record.endpoint.merchant_id
        return name_of(record.event) if own else f"{name_of(record.event)} · of {whose}"
    return str(record)


def receiver(endpoint: Endpoint) -> str:
    return format_html("{}<small>{}</small>", link(endpoint.merchant), link(endpoint))


def rejected_link(rejected: RejectedPublish) -> str:
    """Its merchant is not a link, since there may be no such merchant."""
    return format_html("{}<small>{}</small>", link(rejected), wording.masked(rejected.merchant))


def value(anything: object) -> object:
    if isinstance(anything, datetime):
        return wording.moment(anything)
    if isinstance(anything, Model):
        return link(anything)
    if isinstance(anything, bool):
        return "Yes" if anything else "No"
    return wording.NOTHING if anything in (None, "") else anything


def lines(parts: Iterable[object]) -> str:
    return format_html_join("", "<div>{}</div>", ((part,) for part in parts))


def delivery_badges(event: Event) -> str:
    badges = (
        (url_of(delivery), wording.status(delivery)) for delivery in event.latest_to_each_endpoint
    )
    return format_html_join(" ", '<a href="{}">{}</a>', badges) or wording.badge("Not sent")
