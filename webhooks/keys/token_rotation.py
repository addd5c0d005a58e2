"""Replacing the key that signs JWTs, without a moment in which receivers cannot check one."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from merchants import audit
from webhooks.contract import tokens
from webhooks.contract.refusals import Conflict
from webhooks.keys import token_keys
from webhooks.models import Endpoint, TokenKey

# How long receivers may cache the key set, and how long a new key is in it before it signs.
CACHE_SECONDS = 300
NOTICE = timedelta(hours=1)
# The old key stays published until its last token has expired, even for a receiver whose clock is
# 300 s behind.
KEPT_PUBLISHED = timedelta(seconds=tokens.LIFETIME_SECONDS + 300)


def ensure_key() -> None:
    if not TokenKey.objects.exists():
        token_keys.create(timezone.now())


@transaction.atomic
def rotate(actor: audit.Actor, *, leaked: bool = False) -> TokenKey:
    """A key that has `leaked` is withdrawn at once, which fails receivers until they refetch."""
    now = timezone.now()
    earlier = list(TokenKey.objects.select_for_update())
    if leaked:
        TokenKey.objects.all().delete()
    elif earlier and earlier[0].signs_from > now:
        raise Conflict(
            f"{earlier[0]} takes over at {earlier[0].signs_from:%H:%M} UTC. Wait for it."
        )
    key = token_keys.create(now + NOTICE if earlier and not leaked else now)
    TokenKey.objects.exclude(id=key.id).filter(expires_at=None).update(
        expires_at=key.signs_from + KEPT_PUBLISHED
    )
    Endpoint.objects.filter(jwt=True).update(revision=F("revision") + 1)
    audit.record(actor, "jwt_key.rotated", key.id, None, leaked=leaked)
    return key


def published() -> list[dict[str, Any]]:
    return [key.public for key in TokenKey.objects.exclude(expires_at__lte=timezone.now())]


def erase_retired() -> None:
    TokenKey.objects.filter(expires_at__lte=timezone.now()).delete()
