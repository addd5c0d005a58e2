"""Turning the provider's claims into a user and their groups, at every sign-in.

A person is known by issuer and subject alone. Names and emails can be changed and reused, and many
providers let people choose their own, so they are only ever shown.
"""

import re
from collections.abc import Mapping
from itertools import count
from typing import Any

from django.conf import settings
from django.contrib.auth.models import Group, User
from django.db import IntegrityError, transaction

from merchants import audit
from webhooks.contract.refusals import Forbidden
from webhooks.staff import accounts, sessions
from webhooks.staff.models import Identity

# In `WEBHOOKS_OIDC_GROUPS`, this stands for Django's flag and not for a group.
SUPERUSER = "superuser"
# Who changes such a user, in the audit log.
PROVIDER = audit.Actor(audit.Kind.SYSTEM, "the identity provider")
# OpenID Connect's own limit.
LONGEST_SUBJECT = 255
# Django's limit on a name is 150, and a number may have to be added.
LONGEST_NAME = 140
# Django's limit.
LONGEST_EMAIL = 254

Claims = Mapping[str, Any]


def groups_claimed(claims: Claims) -> list[str] | None:
    """None if the claim is missing. Its name may be a path, such as `realm_access.roles`."""
    name = settings.WEBHOOKS_OIDC_GROUPS_CLAIM
    found: Any = claims
    for key in [name] if name in claims else name.split("."):
        found = found.get(key) if isinstance(found, Mapping) else None
    if found is None:
        return None
    return [str(each) for each in (found if isinstance(found, list) else [found])]


def name_claimed(claims: Claims) -> str:
    return _text(claims, "preferred_username") or _text(claims, "email")


def described(claims: Claims) -> dict[str, str]:
    """Who was refused, for the audit log. They may have no user."""
    found = {"subject": _text(claims, "sub"), "name": name_claimed(claims)}
    return {key: text[:LONGEST_SUBJECT] for key, text in found.items() if text}


def known_user(claims: Claims) -> User | None:
    if not _has_subject(claims):
        return None
    issuer = settings.WEBHOOKS_OIDC_ISSUER
    return User.objects.filter(identity__issuer=issuer, identity__subject=claims["sub"]).first()


def admit(claims: Claims) -> User:
    """Someone who is refused for having no group also loses their groups and sessions."""
    if not _has_subject(claims):
        raise Forbidden("The identity provider's answer names no valid subject.")
    user, claimed = known_user(claims), groups_claimed(claims)
    if user and not accounts.is_enabled(user):
        raise Forbidden("Your account here has been deactivated.")
    granted = {
        ours for theirs in claimed or () for ours in settings.WEBHOOKS_OIDC_GROUPS.get(theirs, ())
    }
    if granted:
        groups = _groups_named(granted - {SUPERUSER})
        user = user or _create(claims)
        _update(user, claims, groups, is_superuser=SUPERUSER in granted)
        return user
    if user:
        _update(user, claims, [], is_superuser=False)
        sessions.end_all(user)
    if claimed is None:
        claim = settings.WEBHOOKS_OIDC_GROUPS_CLAIM
        raise Forbidden(f"The identity provider sent no “{claim}” claim, so you are in no group.")
    raise Forbidden("None of your groups at the identity provider gives access here.")


def _has_subject(claims: Claims) -> bool:
    subject = _text(claims, "sub")
    return 0 < len(subject) <= LONGEST_SUBJECT and subject == claims["sub"]


def _groups_named(names: set[str]) -> list[Group]:
    groups = list(Group.objects.filter(name__in=names))
    if missing := names - {group.name for group in groups}:
        raise Forbidden(f"WEBHOOKS_OIDC_GROUPS names “{min(missing)}”, which is not a group here.")
    return groups


def _create(claims: Claims) -> User:
    try:
        with transaction.atomic():
            user = User.objects.create_user(_free_name(claims), is_staff=True)
            # A row is left over if the last release's `web` has deleted its user.
            identity = {"issuer": settings.WEBHOOKS_OIDC_ISSUER, "subject": claims["sub"]}
            Identity.objects.filter(**identity).exclude(user__in=User.objects.all()).delete()
            Identity.objects.create(user=user, **identity)
            audit.record(PROVIDER, "user.created", user.username, None, **identity)
            return user
    except IntegrityError:
        # Another first sign-in has just taken the subject or the name.
        if winner := known_user(claims):
            return winner
        raise Forbidden("Someone else has just taken your user name. Try again.") from None


def _free_name(claims: Claims) -> str:
    """It never changes afterwards, because the audit log knows people by it."""
    wanted = User.normalize_username(name_claimed(claims) or claims["sub"])
    wanted = re.sub(r"[^\w.@+-]+", "-", wanted)[:LONGEST_NAME]
    reserved = {name.lower() for name in settings.WEBHOOKS_EMERGENCY_ACCOUNTS}
    names = (f"{wanted}-{number}" if number > 1 else wanted for number in count(1))
    return next(
        name
        for name in names
        if name.lower() not in reserved and not User.objects.filter(username__iexact=name).exists()
    )


@transaction.atomic
def _update(user: User, claims: Claims, groups: list[Group], *, is_superuser: bool) -> None:
    email = _text(claims, "email")[:LONGEST_EMAIL] or user.email
    changed = audit.assign(user, {"email": email, "is_superuser": is_superuser})
    # Only these fields, so that a deactivation at this very moment is not undone.
    user.save(update_fields=list(changed))
    before, after = (sorted(group.name for group in each) for each in (user.groups.all(), groups))
    if before != after:
        user.groups.set(groups)
        changed["groups"] = {"from": before, "to": after}
    if changed:
        audit.record(PROVIDER, "user.updated", user.username, None, **changed)


def _text(claims: Claims, name: str) -> str:
    value = claims.get(name)
    return "".join(filter(str.isprintable, value)) if isinstance(value, str) else ""
