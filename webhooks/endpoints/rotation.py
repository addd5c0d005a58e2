"""Replacing an endpoint's secret without a moment in which its signatures fail."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from merchants import audit
from webhooks.contract import typed_input
from webhooks.contract.refusals import Conflict
from webhooks.contract.signatures import SigningKey
from webhooks.endpoints import lifecycle
from webhooks.keys import signing
from webhooks.models import Endpoint, Secret
from webhooks.models.endpoint import MAX_OVERLAP_SECONDS


@dataclass(frozen=True)
class Rotation:
    key: SigningKey
    previous_expires_at: datetime
    public_key: str | None


def rotate(actor: audit.Actor, endpoint: Endpoint, overlap_seconds: int | None = None) -> Rotation:
    endpoint.refuse_if_copied()
    with lifecycle.changing(endpoint):
        if overlap_seconds is None:
            overlap_seconds = endpoint.secret_rotation
        typed_input.between(overlap_seconds, "overlap_seconds", 0, MAX_OVERLAP_SECONDS)
        now = timezone.now()
        expires_at = now + timedelta(seconds=overlap_seconds)
        if overlap_seconds == 0:
            endpoint.secrets.all().delete()
        elif retiring := endpoint.secrets.filter(expires_at__gt=now).first():
            # A repeated call would otherwise evict the secret that is still deployed.
            raise Conflict(
                f"The last rotation's overlap runs until {retiring.expires_at:%Y-%m-%d %H:%M:%S} "
                "UTC. Wait, or rotate with an overlap of 0 to retire every earlier secret now."
            )
        else:
            endpoint.secrets.exclude(expires_at=None).delete()
            endpoint.secrets.update(expires_at=expires_at)
        secret, key = signing.new(endpoint)
        secret.save(force_insert=True)
        lifecycle.log(actor, "rotated", endpoint, key_id=key.id, overlap_seconds=overlap_seconds)
    return Rotation(key, expires_at, secret.public_key or None)


def erase_retired() -> None:
    """Secrets stop signing when they expire. This removes them, from dispatchers' caches too."""
    retired = Secret.objects.filter(expires_at__lte=timezone.now())
    for endpoint_id in set(retired.values_list("endpoint_id", flat=True)):
        with transaction.atomic():
            Endpoint.objects.filter(id=endpoint_id).update(revision=F("revision") + 1)
            retired.filter(endpoint_id=endpoint_id).delete()
