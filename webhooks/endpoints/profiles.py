"""Defining compatibility profiles."""

from django.db import transaction
from django.db.models import F

from merchants import audit
from merchants.models import AuditEntry
from webhooks import formats
from webhooks.contract import compatibility
from webhooks.contract.refusals import Conflict, Invalid, NotFound
from webhooks.endpoints import options, request_options
from webhooks.keys import signing
from webhooks.models import Profile


def install() -> None:
    """Add the ones that we ship, unless an operator has deleted them."""
    upgrading = formats.in_force() < formats.NEWEST
    for name, style in compatibility.SHIPPED.items():
        if upgrading and style.needs_format_3:
            continue  # It is added when the upgrade is finished.
        if not AuditEntry.objects.filter(target=target(name), action="profile.deleted").exists():
            Profile.objects.get_or_create(name=name, defaults={"settings": style.stored})


def target(name: str) -> str:
    """What the audit log calls it."""
    return f"profile {name}"


@transaction.atomic
def put(
    actor: audit.Actor, name: str, *, new: bool = False, **settings: str
) -> tuple[Profile, bool]:
    """Also returns whether it is new. A change applies to each endpoint's next request."""
    name, style = compatibility.name(name), compatibility.check(settings)
    if style.needs_format_3:
        formats.require_newest("A profile with {url}, a hex key or another timestamp format")
    values = style.stored
    locked = Profile.objects.select_for_update()
    profile, created = locked.get_or_create(name=name, defaults={"settings": values})
    if created:
        audit.record(actor, "profile.created", target(name), None, **values)
    elif new:
        raise Conflict("is taken.", "name")
    elif changed := audit.assign(profile, {"settings": values}):
        profile.save()
        profile.endpoints.update(revision=F("revision") + 1)
        for endpoint in profile.endpoints.all():
            try:
                request_options.check_headers(endpoint)
                signing.check_fits_profile(endpoint)
                options.check_body(endpoint)
            except Invalid as refusal:
                raise Conflict(f"At endpoint {endpoint.id}, {refusal}") from None
        audit.record(actor, "profile.updated", target(name), None, **changed)
    return profile, created


@transaction.atomic
def delete(actor: audit.Actor, name: str) -> None:
    profile = Profile.objects.select_for_update().filter(name=compatibility.name(name)).first()
    if profile is None:
        raise NotFound(f"There is no profile {name!r}.")
    if count := profile.endpoints.count():
        raise Conflict(f"It still has endpoints ({count:,}). Take them off it first.")
    audit.record(actor, "profile.deleted", target(profile.name), None)
    profile.delete()
