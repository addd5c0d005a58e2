"""A provider's keys: the current one, and at most two older ones that still verify for a while."""

import hashlib
import re
from collections.abc import Collection
from datetime import timedelta

from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.views.decorators.debug import sensitive_variables

from merchants import audit
from webhooks.contract import signatures, typed_input
from webhooks.contract.refusals import Conflict, Invalid
from webhooks.inbound.models import Key, Provider
from webhooks.inbound.schemes import SCHEMES
from webhooks.inbound.schemes.scheme import KEY_ID
from webhooks.keys import ring

# Bounds the work that one request can cause, where the scheme does not say which key to try.
MAX_LIVE_KEYS = 3
DEFAULT_OVERLAP_HOURS = 48
MAX_OVERLAP_HOURS = 30 * 24
MAX_SECRET_LENGTH = 1000


def live(provider: Provider, key_ids: Collection[str] = ()) -> list[Key]:
    """The keys that may verify now, newest first. With `key_ids`, only those."""
    keys = _live(provider).filter(key_id__in=key_ids) if key_ids else _live(provider)
    return list(keys.order_by("-id")[:MAX_LIVE_KEYS])


@sensitive_variables()
def material(provider: Provider, key: Key) -> bytes:
    return SCHEMES[provider.scheme].read_key(ring.unseal(key.sealed, key.owner))


@sensitive_variables()
@transaction.atomic
def add(
    provider: Provider,
    secret: str,
    actor: audit.Actor,
    *,
    key_id: str = "",
    overlap_hours: int = DEFAULT_OVERLAP_HOURS,
) -> Key:
    """Make `secret` the current key. An overlap of 0 retires every earlier key at once."""
    provider.refuse_if_copied()
    scheme, secret = SCHEMES[provider.scheme], typed_input.unpadded(secret)
    if len(secret) > MAX_SECRET_LENGTH:
        raise Invalid(f"is longer than {MAX_SECRET_LENGTH:,} characters.", "secret")
    scheme.read_key(secret)
    typed_input.between(overlap_hours, "overlap_hours", 0, MAX_OVERLAP_HOURS)
    if secret in key_id or signatures.PREFIX in key_id:
        raise Invalid("holds a secret. It is shown to all staff, so give only a name.", "key_id")
    Provider.objects.select_for_update(no_key=True).get(id=provider.id)
    key = Key(provider=provider, key_id=_free_id(provider, key_id))

    earlier = _live(provider).filter(expires_at=None) if overlap_hours else _live(provider)
    earlier.update(expires_at=timezone.now() + timedelta(hours=overlap_hours))
    erase_retired()
    if _live(provider).count() >= MAX_LIVE_KEYS:
        raise Conflict(f"{provider} already has {MAX_LIVE_KEYS} keys in use. Retire one first.")

    key.sealed = ring.seal(secret, key.owner)
    key.fingerprint = None if scheme.signs_route else _fingerprint(secret)
    try:
        key.save()
    except IntegrityError:
        reason = "is already in use. Signatures do not name the route, so each needs its own."
        raise Conflict(reason, "secret") from None
    detail = {"key_id": key.key_id, "overlap_hours": overlap_hours}
    audit.record(actor, "inbound.key_added", provider.route, None, **detail)
    return key


@transaction.atomic
def retire(key: Key, actor: audit.Actor) -> None:
    if _live(key.provider).filter(id=key.id).update(expires_at=timezone.now()):
        erase_retired()
        audit.record(actor, "inbound.key_retired", key.provider.route, None, key_id=key.key_id)


def erase_retired() -> None:
    retired = Key.objects.filter(expires_at__lte=timezone.now())
    retired.exclude(sealed="").update(sealed="", fingerprint=None)


def _live(provider: Provider) -> QuerySet[Key]:
    unexpired = Q(expires_at=None) | Q(expires_at__gt=timezone.now())
    return provider.keys.filter(unexpired).exclude(sealed="")


def _free_id(provider: Provider, given: str) -> str:
    key_id = typed_input.line(given, "key_id")
    if not key_id and SCHEMES[provider.scheme].names_keys:
        raise Invalid("is required, since this provider's requests name their key.", "key_id")
    key_id = key_id or f"key-{provider.keys.count() + 1}"
    if not KEY_ID.fullmatch(key_id):
        raise Invalid("must be ASCII, as it is in a request's headers.", "key_id")
    # A retired id may return with a new secret; receipts tell the two apart by their time.
    provider.keys.filter(key_id=key_id, expires_at__lte=timezone.now()).delete()
    if provider.keys.filter(key_id=key_id).exists():
        raise Conflict(f"{provider} already has a key {key_id} in use.", "key_id")
    return key_id


def _fingerprint(secret: str) -> str:
    """The same for every spelling of a secret, in whichever scheme it is used."""
    letters = re.sub(r"[^A-Za-z0-9]", "", secret.removeprefix(signatures.PREFIX))
    # Without the prefix, the hash of a long HMAC key would itself be that key.
    return hashlib.sha256(b"inbound key fingerprint:" + letters.encode()).hexdigest()
