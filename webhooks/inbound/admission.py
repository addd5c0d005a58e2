"""Deciding whether a request is authentic and fresh.

Cheap checks come first and parsing last, and nothing is written, so that forged requests cost
little.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any

from django.utils import timezone
from django.views.decorators.debug import sensitive_variables

from webhooks.contract import payloads
from webhooks.contract.refusals import Invalid, Refusal
from webhooks.inbound import counts, keyring, paths
from webhooks.inbound.models import Key, LateException, Provider
from webhooks.inbound.models.receipt import MAX_EVENT_ID
from webhooks.inbound.rejections import Reason, Rejected
from webhooks.inbound.schemes import SCHEMES, Incoming, Signature, SignatureHeaders

# Gives the keys in use that have these ids, or all of them if there is no id.
LiveKeys = Callable[[frozenset[str]], list[Key]]


@dataclass(frozen=True, slots=True)
class Admitted:
    provider: Provider
    key: Key
    signed_at: datetime
    event_id: str
    event_type: str
    body: bytes = field(repr=False)
    event: dict[str, Any] = field(repr=False)
    # If it is late, the exception that lets it wait for review.
    exception: LateException | None


def admit_all(
    provider: Provider, requests: Sequence[Incoming | Rejected]
) -> list[Admitted | Exception]:
    """The authentic event in each request, or else its `Rejected`, or a fault of ours."""
    keys = cache(partial(keyring.live, provider))
    results: list[Admitted | Exception] = []
    for request in requests:
        try:
            results.append(
                request if isinstance(request, Rejected) else _admit(provider, request, keys)
            )
        except Exception as error:
            results.append(error)
    return results


def _admit(provider: Provider, request: Incoming, keys: LiveKeys) -> Admitted:
    scheme = SCHEMES[provider.scheme]
    parsed = scheme.read(request)
    if parsed.unknown_versions:
        counts.unknown_version(provider.name, parsed.unknown_versions)
    if not parsed.signatures:
        raise Rejected(Reason.UNKNOWN_VERSION)
    signature, key = _verify(provider, parsed, keys)
    scheme.check_body(request)
    exceptions = _exceptions_needed(provider, signature)

    try:
        event, event_id, event_type = identify(provider, request.body, parsed.event_id)
    except Refusal as refusal:
        raise Rejected(Reason.MALFORMED_BODY, f"{refusal.field} cannot be read") from None
    if exceptions and event_type not in exceptions:
        raise Rejected(Reason.LATE, "no exception names its type")
    signed_at = datetime.fromtimestamp(signature.timestamp, UTC)
    exception = exceptions.get(event_type)
    return Admitted(provider, key, signed_at, event_id, event_type, request.body, event, exception)


def identify(
    provider: Provider, body: bytes, id_in_header: str | None
) -> tuple[dict[str, Any], str, str]:
    """The event, its id and its type."""
    event = parse(body)
    given_id = id_in_header or paths.find(event, provider.event_id_path)
    event_id = paths.identifier(given_id, "the id", MAX_EVENT_ID)
    event_type = paths.identifier(paths.find(event, provider.event_type_path), "the type", 255)
    return event, event_id, event_type


def parse(body: bytes) -> dict[str, Any]:
    with payloads.refusing_bad_json("the JSON"):
        event = payloads.parse(body)
    if not isinstance(event, dict):
        raise Invalid("must be an object.", "the JSON")
    return event


@sensitive_variables()
def _verify(provider: Provider, parsed: SignatureHeaders, live: LiveKeys) -> tuple[Signature, Key]:
    named = frozenset(id for signature in parsed.signatures for id in signature.key_ids)
    keys = live(named)
    if not keys:
        retired = provider.keys.filter(key_id__in=named).exists()
        raise Rejected(Reason.RETIRED_KEY if retired else Reason.UNKNOWN_KEY)
    for key in keys:
        material = keyring.material(provider, key)
        for signature in parsed.signatures:
            meant = not signature.key_ids or key.key_id in signature.key_ids
            if meant and SCHEMES[provider.scheme].matches(signature, material):
                return signature, key
    raise Rejected(Reason.BAD_SIGNATURE)


def _exceptions_needed(provider: Provider, signature: Signature) -> dict[str, LateException]:
    """For a late signature, the exceptions in force by event type. Empty for a fresh one."""
    now = int(time.time())
    age = now - signature.timestamp
    if age < -provider.tolerance_seconds:
        raise Rejected(Reason.FUTURE, f"signed {-age} s ahead")
    expired = signature.expires is not None and signature.expires < now
    if age <= provider.tolerance_seconds and not expired:
        return {}
    # Receipts outlast the horizon, so whatever gets past here can still be deduplicated.
    if age <= provider.retry_horizon_hours * 3600:
        in_force = provider.late_exceptions.filter(expires_at__gt=timezone.now())
        if exceptions := {exception.event_type: exception for exception in in_force}:
            return exceptions
    raise Rejected(Reason.LATE, f"signed {age} s ago")
