"""Changing, disabling and deleting endpoints."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from merchants import audit
from webhooks.catalogue import Catalogue
from webhooks.contract import typed_input, urls
from webhooks.contract.refusals import Conflict, NotFound
from webhooks.deliveries import holding
from webhooks.endpoints import options, request_options, tls_1_2
from webhooks.keys import signing
from webhooks.messaging import wakeups
from webhooks.models import Endpoint, EndpointState, finding
from webhooks.models.encrypted import unopened
from webhooks.models.endpoint import MAX_DESCRIPTION
from webhooks.subscriptions import content_filters, updating

DisabledBy = Endpoint.DisabledBy


def find(merchant_id: str, endpoint_id: UUID, field: str = "") -> Endpoint:
    owned = Endpoint.objects.existing().filter(merchant_id=merchant_id)
    return finding.by_id(owned, endpoint_id, "endpoint", field)


def update(
    actor: audit.Actor,
    endpoint: Endpoint,
    *,
    enabled: bool | None = None,
    revision: int | None = None,
    **given: Any,
) -> Endpoint:
    """With `revision`, it refuses an endpoint that has changed since it had that one."""
    endpoint.refuse_if_copied()
    change, catalogue = request_options.take(given), Catalogue.of(endpoint)
    subscription = updating.take(given)
    values = options.check(actor, given, catalogue)
    with changing(endpoint):
        if revision not in (None, endpoint.revision):
            raise Conflict("Someone else changed the endpoint at the same moment. Save it again.")
        former_url, former_events = str(endpoint), endpoint.events
        was_lapsed = content_filters.lapsed(endpoint)
        changed = tls_1_2.update(endpoint, values)
        changed |= audit.assign(endpoint, values)
        if fixed := changed.keys() & {"mode", "children"}:
            # What it has waiting would otherwise arrive in the wrong mode, or with another body.
            raise Conflict("cannot be changed. Register another endpoint.", min(fixed))
        options.check_body(endpoint)
        changed |= updating.apply(endpoint, former_events, subscription, catalogue)
        request_options.apply(endpoint, change, former_url)
        request_options.keep_secrets(endpoint, change)
        if change.fields:
            changed["request_options"] = list(change.fields)
        if "profile_id" in changed:
            signing.check_fits_profile(endpoint)
        if "ed25519" in changed and endpoint.ed25519:
            signing.add_key_pair(endpoint)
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
        endpoint.deleted_at, endpoint.profile = timezone.now(), None
        endpoint.secrets.all().delete()
        endpoint.credentials.all().delete()
        log(actor, "deleted", endpoint)


@contextmanager
def changing(endpoint: Endpoint) -> Iterator[None]:
    """Lock and reload an endpoint. Afterwards save it, and hold or release its deliveries."""
    with transaction.atomic():
        lock(endpoint)
        before, was_suspended = endpoint.status, endpoint.suspended_at is not None
        former_url, was_ordered = unopened(endpoint, "url"), endpoint.ordered
        yield
        endpoint.revision += 1
        endpoint.save()
        endpoint.refresh_from_db(fields=["status"])
        # Old failures are forgotten even if it is still disabled, or they would suspend it again.
        resumed = was_suspended and endpoint.suspended_at is None
        reactivated = endpoint.status == Endpoint.Status.ACTIVE != before
        if resumed or reactivated or unopened(endpoint, "url") != former_url:
            EndpointState.objects.filter(endpoint=endpoint).start_afresh()
        if was_ordered and not endpoint.ordered:
            wakeups.after_commit(wakeups.RECONCILE)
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
    if disabler(actor) == DisabledBy.STAFF:
        by_staff = not enabled
    elif enabled and by_staff:
        raise Conflict("Support disabled this endpoint, and only they can enable it.", "enabled")
    else:
        by_merchant = not enabled

    shown = DisabledBy.STAFF if by_staff else DisabledBy.MERCHANT if by_merchant else ""
    if shown != endpoint.disabled_by:
        endpoint.disabled_reason = ""
    if reason and shown == disabler(actor):
        endpoint.disabled_reason = reason
    endpoint.disabled_by, endpoint.merchant_disabled_too = shown, by_staff and by_merchant
    if before != (by_staff, by_merchant, endpoint.disabled_reason):
        detail = {"reason": reason} if reason else {}
        log(actor, "enabled" if enabled else "disabled", endpoint, **detail)


def disabler(actor: audit.Actor) -> str:
    return DisabledBy.STAFF if actor.kind == audit.Kind.STAFF else DisabledBy.MERCHANT
