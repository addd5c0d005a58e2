"""Registering, changing and deleting endpoints."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from merchants import audit
from merchants.models import Merchant
from webhooks.catalogue import Catalogue
from webhooks.contract import typed_input, urls
from webhooks.contract.refusals import Conflict, Invalid, NotFound
from webhooks.contract.signatures import SigningKey
from webhooks.deliveries import holding
from webhooks.endpoints import request_options
from webhooks.keys import signing
from webhooks.messaging import wakeups
from webhooks.models import Endpoint, EndpointState
from webhooks.models.endpoint import MAX_DESCRIPTION, MAX_OVERLAP_SECONDS, MAX_RATE_LIMIT
from webhooks.subscriptions import content_filters, updating

MAX_PER_MERCHANT = 20

DisabledBy = Endpoint.DisabledBy


def find(merchant_id: str, endpoint_id: UUID, field: str = "") -> Endpoint:
    try:
        return Endpoint.objects.existing().get(merchant_id=merchant_id, id=endpoint_id)
    except Endpoint.DoesNotExist:
        raise NotFound(f"There is no endpoint {endpoint_id}.", field) from None


@transaction.atomic
def register(
    actor: audit.Actor, merchant_id: str, *, url: str, enabled: bool = True, **options: Any
) -> tuple[Endpoint, SigningKey]:
    """Return the new endpoint and its secret, which cannot be shown again."""
    change = request_options.take(options)
    subscription = updating.take(options)
    values = _checked({"url": url, **options})
    # The lock makes two registrations at once count each other.
    merchant = Merchant.objects.select_for_update(no_key=True).get(id=merchant_id)
    if Endpoint.objects.existing().filter(merchant=merchant).count() >= MAX_PER_MERCHANT:
        raise Conflict(f"A merchant can have {MAX_PER_MERCHANT} endpoints. Delete one first.")
    endpoint = Endpoint(merchant=merchant, **values, **change.fields)
    if not enabled:
        endpoint.disabled_by = _disabler(actor)
    updating.apply(endpoint, [], subscription)
    values |= {name: getattr(endpoint, name) for name in subscription}
    endpoint.save(force_insert=True)
    EndpointState.objects.create(endpoint=endpoint)
    if chosen := request_options.apply(endpoint, change):
        values["request_options"] = chosen
    log(actor, "created", endpoint, **(values | {"url": str(endpoint)}))
    return endpoint, signing.create(endpoint)


def update(
    actor: audit.Actor, endpoint: Endpoint, *, enabled: bool | None = None, **options: Any
) -> Endpoint:
    change = request_options.take(options)
    subscription = updating.take(options)
    values = _checked(options)
    with changing(endpoint):
        former_url, former_events = endpoint.url, endpoint.events
        was_lapsed = content_filters.lapsed(endpoint)
        changed = audit.assign(endpoint, values)
        changed |= updating.apply(endpoint, former_events, subscription)
        if chosen := request_options.apply(endpoint, change, former_url):
            changed["request_options"] = chosen
        if changed:
            if "url" in changed:
                changed["url"] = {k: urls.without_query(url) for k, url in changed["url"].items()}
            log(actor, "updated", endpoint, **changed)
        if enabled is not None:
            _switch(actor, endpoint, enabled=enabled)
    if "filters" in subscription and was_lapsed:
        holding.filters_saved(endpoint)
    return endpoint


def disable(actor: audit.Actor, endpoint: Endpoint, reason: str = "") -> None:
    reason = typed_input.line(reason, "reason", MAX_DESCRIPTION)
    with changing(endpoint):
        _switch(actor, endpoint, enabled=False, reason=reason)


def enable(actor: audit.Actor, endpoint: Endpoint) -> None:
    update(actor, endpoint, enabled=True)


def enable_for_merchant(actor: audit.Actor, endpoint: Endpoint, reason: str) -> None:
    """Staff lift the merchant's own disable, which their usual `enable` leaves in place."""
    with changing(endpoint):
        if endpoint.disabled_by != DisabledBy.MERCHANT:
            raise Conflict("This is only for an endpoint that its merchant alone has disabled.")
        endpoint.disabled_by = endpoint.disabled_reason = ""
        log(actor, "enabled", endpoint, reason=reason)


def delete(actor: audit.Actor, endpoint: Endpoint) -> None:
    """Cancel what is waiting and erase the secrets. The history stays."""
    with changing(endpoint):
        endpoint.deleted_at = timezone.now()
        endpoint.secrets.all().delete()
        endpoint.credentials.all().delete()
        log(actor, "deleted", endpoint)


@contextmanager
def changing(endpoint: Endpoint) -> Iterator[None]:
    """Lock and reload an endpoint. Afterwards save it, and hold or release its deliveries."""
    with transaction.atomic():
        lock(endpoint)
        before, was_suspended = endpoint.status, endpoint.suspended_at is not None
        former_url = endpoint.url
        yield
        endpoint.revision += 1
        endpoint.save()
        endpoint.refresh_from_db(fields=["status"])
        # Old failures are forgotten even if it is still disabled, or they would suspend it again.
        resumed = was_suspended and endpoint.suspended_at is None
        reactivated = endpoint.status == Endpoint.Status.ACTIVE != before
        if resumed or reactivated or endpoint.url != former_url:
            EndpointState.objects.filter(endpoint=endpoint).start_afresh()
            wakeups.after_commit(wakeups.DISPATCH)
    if endpoint.status != before:
        holding.update_statuses(endpoint)


def lock(endpoint: Endpoint) -> None:
    locked = Endpoint.objects.existing().select_for_update(no_key=True)
    try:
        endpoint.refresh_from_db(from_queryset=locked)
    except Endpoint.DoesNotExist:
        raise NotFound(f"Endpoint {endpoint.id} has been deleted.") from None


def log(actor: audit.Actor, action: str, endpoint: Endpoint, /, **detail: object) -> None:
    audit.record(actor, f"endpoint.{action}", endpoint.id, endpoint.merchant_id, **detail)


def _switch(actor: audit.Actor, endpoint: Endpoint, *, enabled: bool, reason: str = "") -> None:
    """Set or lift the actor's own disable. Staff and the merchant each have a separate one."""
    by_staff, by_merchant = endpoint.disabled_by == DisabledBy.STAFF, endpoint.disabled_by_merchant
    before = by_staff, by_merchant, endpoint.disabled_reason
    if _disabler(actor) == DisabledBy.STAFF:
        by_staff = not enabled
    elif enabled and by_staff:
        raise Conflict("Support disabled this endpoint, and only they can enable it.", "enabled")
    else:
        by_merchant = not enabled

    shown = DisabledBy.STAFF if by_staff else DisabledBy.MERCHANT if by_merchant else ""
    if shown != endpoint.disabled_by:
        endpoint.disabled_reason = ""
    if reason and shown == _disabler(actor):
        endpoint.disabled_reason = reason
    endpoint.disabled_by, endpoint.merchant_disabled_too = shown, by_staff and by_merchant
    if before != (by_staff, by_merchant, endpoint.disabled_reason):
        detail = {"reason": reason} if reason else {}
        log(actor, "enabled" if enabled else "disabled", endpoint, **detail)


def _disabler(actor: audit.Actor) -> str:
    return DisabledBy.STAFF if actor.kind == audit.Kind.STAFF else DisabledBy.MERCHANT


def _patterns(patterns: list[str]) -> list[str]:
    catalogue = Catalogue()
    unique = list(dict.fromkeys(typed_input.line(pattern, "events") for pattern in patterns))
    if not unique:
        raise Invalid("is empty. Leave it out, or give ['*'], to get every event.", "events")
    for pattern in unique:
        catalogue.check_pattern(pattern)
    return unique


_RULES: dict[str, Callable[[Any], object]] = {
    "url": lambda url: urls.normalise(
        url, settings.WEBHOOKS_ALLOWED_NETWORKS, allow_http=settings.WEBHOOKS_ALLOW_HTTP
    ),
    "events": _patterns,
    "description": lambda text: typed_input.line(text, "description", MAX_DESCRIPTION),
    "rate_limit": lambda rate: typed_input.between(rate, "rate_limit", 1, MAX_RATE_LIMIT),
    "ordered": bool,
    "secret_rotation": lambda s: typed_input.between(s, "secret_rotation", 0, MAX_OVERLAP_SECONDS),
}


def _checked(options: dict[str, Any]) -> dict[str, Any]:
    return {name: _RULES[name](value) for name, value in options.items()}
