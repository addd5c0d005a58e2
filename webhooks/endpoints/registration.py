"""Registering endpoints, one at a time or thousands at once."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db import transaction
from django.views.decorators.debug import sensitive_variables

from merchants import audit
from merchants.models import AuditEntry, Merchant
from webhooks.catalogue import Catalogue
from webhooks.contract import signatures
from webhooks.contract.refusals import NotFound
from webhooks.contract.signatures import SigningKey
from webhooks.endpoints import lifecycle, limits, options, request_options
from webhooks.keys import key_pairs, payload_keys, signing
from webhooks.models import Endpoint, EndpointState, Secret
from webhooks.subscriptions import updating

_AT_ONCE = 500


@dataclass
class Draft:
    """An endpoint that has been checked, and not yet saved."""

    endpoint: Endpoint
    secret: str | None = field(repr=False)
    change: request_options.Change
    for_the_log: dict[str, Any]


@sensitive_variables()
def register(actor: audit.Actor, merchant_id: str, **given: Any) -> tuple[Endpoint, SigningKey]:
    """Return the new endpoint and its secret, which cannot be shown again."""
    catalogue = Catalogue(merchant_id, given.get("children", False))
    new = draft(actor, merchant_id, catalogue, **given)
    return new.endpoint, save_all(actor, [new])[0]


@sensitive_variables()
def draft(
    actor: audit.Actor,
    merchant_id: str,
    catalogue: Catalogue,
    *,
    url: str,
    enabled: bool = True,
    secret: object = None,
    **given: Any,
) -> Draft:
    change = request_options.take(given)
    subscription = updating.take(given)
    plain = None if secret is None else signatures.check_secret(secret)
    values = options.check(actor, {"url": url, **given}, catalogue)
    endpoint = Endpoint(merchant_id=merchant_id, **values)
    options.check_body(endpoint)
    if not enabled:
        endpoint.disabled_by = lifecycle.disabler(actor)
    updating.apply(endpoint, [], subscription, catalogue)
    request_options.apply(endpoint, change)
    values |= {name: getattr(endpoint, name) for name in subscription} | {"url": str(endpoint)}
    if change.fields:
        values["request_options"] = list(change.fields)
    if plain:
        signing.check_fits_profile(endpoint, plain)
        values["own_secret"] = True
    return Draft(endpoint, plain, change, values)


@transaction.atomic
def save_all(actor: audit.Actor, drafts: Sequence[Draft]) -> list[SigningKey]:
    new = [each.endpoint for each in drafts]
    counts = Counter(endpoint.merchant_id for endpoint in new)
    # The lock makes two registrations at once count each other, and waits for a deletion.
    owners = Merchant.objects.filter(id__in=list(counts), deleted_at=None).order_by("id")
    allowed = dict(owners.select_for_update(no_key=True).values_list("id", "endpoint_limit"))
    if len(allowed) < len(counts):
        raise NotFound("The merchant has been deleted.")
    earlier = Endpoint.objects.existing().filter(merchant__in=list(counts), copied=False)
    counts.update(earlier.values_list("merchant", flat=True))
    for merchant_id, count in counts.items():
        limits.check_room(count, allowed[merchant_id])
    key_pairs.ensure()
    keys = [signing.new(each.endpoint, each.secret) for each in drafts]
    entries = [
        audit.entry(actor, "endpoint.created", to.id, to.merchant_id, **each.for_the_log)
        for to, each in zip(new, drafts, strict=True)
    ]
    with payload_keys.one_look():
        Endpoint.objects.bulk_create(new, _AT_ONCE)
    EndpointState.objects.bulk_create([EndpointState(endpoint=each) for each in new], _AT_ONCE)
    Secret.objects.bulk_create([secret for secret, _ in keys], _AT_ONCE)
    AuditEntry.objects.bulk_create(entries, _AT_ONCE)
    for each in drafts:
        request_options.keep_secrets(each.endpoint, each.change)
    return [key for _, key in keys]
