"""Issuing, recognising and revoking API keys."""

import hashlib
import secrets
from collections.abc import Collection
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from merchants import audit
from merchants.models import ApiKey, AuditEntry, Merchant, Scope

# Writing on every request would make one row the bottleneck of publishing.
LAST_USED_PRECISION = timedelta(minutes=1)


def digest(token: str) -> str:
    # 256 random bits cannot be guessed, so a slow password hash would add nothing.
    return hashlib.sha256(token.encode()).hexdigest()


@transaction.atomic
def issue(
    actor: audit.Actor,
    merchant: Merchant | None,
    name: str = "",
    *,
    scopes: Collection[str] = tuple(Scope.values),
    read_only: bool = False,
    expires_at: datetime | None = None,
) -> tuple[ApiKey, str]:
    """Return a new key and its token, which cannot be shown again."""
    token = ("whmk_" if merchant else "whpk_") + secrets.token_hex(32)
    if merchant or read_only:
        scopes = [Scope.READ] if read_only else [Scope.READ, Scope.MANAGE]
    limits = {"scopes": [each for each in Scope.values if each in scopes], "expires_at": expires_at}
    key = ApiKey.objects.create(
        merchant=merchant, name=name, digest=digest(token), last_four=token[-4:], **limits
    )
    audit.record(actor, "key.created", key.id, key.merchant_id, key=str(key), **limits)
    return key, token


def recognise(token: str) -> ApiKey | None:
    try:
        key = ApiKey.objects.valid().get(digest=digest(token))
    except ApiKey.DoesNotExist:
        return None
    now = timezone.now()
    if key.last_used_at is None or now - key.last_used_at > LAST_USED_PRECISION:
        key.last_used_at = now
        key.save(update_fields=["last_used_at"])
    return key


def revoke(actor: audit.Actor, key: ApiKey) -> None:
    revoke_all(actor, ApiKey.objects.filter(id=key.id))


@transaction.atomic
def revoke_all(actor: audit.Actor, keys: QuerySet[ApiKey]) -> int:
    """Returns how many of them had not been revoked before."""
    unrevoked = keys.filter(revoked_at=None)
    entries = [
        audit.entry(actor, "key.revoked", key.id, key.merchant_id, key=str(key))
        for key in unrevoked.select_for_update(no_key=True).order_by("id")
    ]
    unrevoked.update(revoked_at=timezone.now())
    AuditEntry.objects.bulk_create(entries, batch_size=500)
    return len(entries)
