"""How times, counts and statuses read, for staff and merchants alike."""

import re
from datetime import datetime, timedelta
from typing import Any

import msgspec
from django.db.models import TextChoices
from django.utils import timezone
from django.utils.html import format_html
from django.utils.text import Truncator

from webhooks.contract import urls
from webhooks.models import Delivery, Endpoint
from webhooks.models.encrypted import unopened
from webhooks.reporting.capped_counts import CappedCount

HIDDEN = "[hidden]"
# Indenting deeply nested JSON can make it a thousand times longer.
MOST_INDENTED = 1_000_000
NOTHING = "\N{EN DASH}"
# A URL can have 2,048 characters, and an endpoint's name has to fit into a row.
LONGEST_URL_IN_A_NAME = 80
_UNITS = (("days", 86_400), ("h", 3600), ("min", 60))
_TONES = {
    "good": ("ACTIVE", "DELIVERED", "FINISHED", "ANSWERED"),
    "busy": ("PENDING", "WAITING", "RUNNING"),
    "warn": ("HELD", "DISABLED"),
    "bad": ("DEAD", "SUSPENDED_UNHEALTHY", "FAILED"),
}
# A receiver's error page can echo its secret, and a publisher can paste a key into an event.
_OUR_SECRETS = re.compile(r"(whsec_|whmk_|whpk_)(?:[\w+/=%-]|\\/)+")
# It ends at a space, a quote or a tag. A backslash is part of it only in JSON's \/ and \u0026.
_QUERY = re.compile(r"""\?(?:[^\s"<>\\]|\\[/u])+""")


def badge(text: object, tone: str = "") -> str:
    return format_html('<span class="badge {}">{}</span>', tone, text)


def endpoint_name(endpoint: Endpoint) -> str:
    """Such as `https://shop.example/hooks?… · test · 3f2a91bc`.

    Two endpoints can have the same URL, or differ only in its query, which is a secret. The start
    of the id tells those apart, and needs no key.
    """
    query = "?…" if "?" in unopened(endpoint, "url") else ""
    url = Truncator(f"{endpoint}{query}").chars(LONGEST_URL_IN_A_NAME)
    parts = (
        url or "Erased endpoint",
        endpoint.for_tests and "test",
        endpoint.children and "with children",
        endpoint.deleted_at and url and "deleted",
        short_id(endpoint),
    )
    return " · ".join(part for part in parts if part)


def short_id(endpoint: Endpoint) -> str:
    return str(endpoint.id)[:8]


def status(record: Any) -> str:
    if isinstance(record, Endpoint) and record.paused_since:
        return badge("Paused", "warn")
    if isinstance(record, Delivery) and record.set_aside and record.held_by_platform:
        return badge("Held by platform", "warn")
    if isinstance(record, Delivery) and record.blocked:
        return badge("Waiting its turn", "busy")
    return badge(label_of(record.Status(record.status)), tone_of(record.status))


def label_of(status: TextChoices) -> str:
    return "Dead letter" if status == Delivery.Status.DEAD else str(status.label)


def tone_of(status: str) -> str:
    return next((tone for tone, statuses in _TONES.items() if status in statuses), "")


def span(length: timedelta) -> str:
    seconds = abs(length.total_seconds())
    for unit, size in _UNITS:
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    return f"{seconds:.0f} s"


def relative(time: datetime) -> str:
    age = timezone.now() - time
    return f"{span(age)} ago" if age >= timedelta(0) else f"in {span(age)}"


def moment(time: datetime | None) -> str:
    if time is None:
        return NOTHING
    return format_html(
        '<time datetime="{}">{} <small>{}</small></time>',
        time.isoformat(),
        f"{time:%Y-%m-%d %H:%M:%S} UTC",
        relative(time),
    )


def counted(number: int | CappedCount, singular: str, plural: str = "") -> str:
    count = CappedCount(number) if isinstance(number, int) else number
    return f"{count} {singular if count == CappedCount(1) else plural or singular + 's'}"


def skipping_withdrawn(count: int) -> str:
    return f"A recovery skips what the platform has withdrawn: {counted(count, 'event')} here."


def percentage(share: float | None) -> str:
    """Rounded down, so that 100% means that nothing failed."""
    return NOTHING if share is None else f"{int(share * 1000) / 10:g}%"


def indented(text: str) -> str | None:
    """JSON with its digits and key order kept, or None if the text is not JSON."""
    try:
        longer = msgspec.json.format(text, indent=2)
    except (msgspec.DecodeError, RecursionError):
        return None
    return longer if len(longer) <= MOST_INDENTED else text


def address(url: str) -> str:
    """Some receivers take a credential in the query, so staff do not see it."""
    return urls.without_query(url) + (f"?{HIDDEN}" if "?" in url else "")


def answered(text: str) -> str:
    """What a receiver wrote. Redirects and error pages often repeat its URL's hidden query."""
    return masked(_QUERY.sub(f"?{HIDDEN}", text))


def masked(text: str) -> str:
    return _OUR_SECRETS.sub(rf"\1{HIDDEN}", text)
