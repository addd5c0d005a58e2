"""Giving one endpoint until a date to leave TLS 1.2.

Its time ends after that day, when the date is removed, when its URL gets a new host, or when the
operators turn WEBHOOKS_ALLOW_TLS_1_2 off. In each case a date stays stored, though it is no longer
shown, until `health.tls_deadlines` has seen that the receiver has TLS 1.3.
"""

from datetime import date, timedelta
from typing import Any

from django.conf import settings
from django.utils import timezone

from merchants import audit
from webhooks import formats
from webhooks.contract import typed_input, urls
from webhooks.contract.refusals import Forbidden, Invalid
from webhooks.models import Endpoint, EndpointState

FIELD = "tls_1_2_until"


def checked(actor: audit.Actor, typed: object) -> date | None:
    """A merchant may give its time up, but not get any."""
    if typed_input.is_blank(typed):
        return None
    if actor.kind == audit.Kind.MERCHANT:
        raise Forbidden("can be set only by the platform or by its operations staff.", FIELD)
    if not settings.WEBHOOKS_ALLOW_TLS_1_2:
        reason = "cannot be set, because the operators have not turned WEBHOOKS_ALLOW_TLS_1_2 on."
        raise Invalid(reason, FIELD)
    day, today = typed_input.day(typed, FIELD), timezone.now().date()
    latest = _a_year_after(today)
    if not today <= day <= latest:
        raise Invalid(f"must be from {today} to {latest}, which is a year ahead.", FIELD)
    formats.require_newest("TLS 1.2", FIELD)
    return day


def update(endpoint: Endpoint, values: dict[str, Any]) -> dict[str, Any]:
    """Take the date out of the endpoint's new `values`, and return its change for the audit log."""
    today, stored = timezone.now().date(), endpoint.tls_1_2_until
    before = stored if stored and stored >= today else None
    moves = not urls.same_host(str(endpoint), values.get("url", str(endpoint)))
    after = values.pop(FIELD, None if moves else before)
    if after == before:
        return {}
    endpoint.tls_1_2_until = after or today - timedelta(days=1)
    EndpointState.objects.filter(endpoint=endpoint).update(tls_check_at=None)
    return {FIELD: {"from": before, "to": after}}


def _a_year_after(day: date) -> date:
    leap_day = (day.month, day.day) == (2, 29)
    return day.replace(year=day.year + 1, day=28 if leap_day else day.day)
