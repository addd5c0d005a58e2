"""Erasing what we keep of providers' events, along with an event or a merchant of ours.

A receipt and its "once per" record stay, with digests in place of their ids. Without them, the
provider's next copy of the event would be published anew.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from django.db.models import Exists, OuterRef, Q, QuerySet

from merchants.models import AuditEntry
from webhooks.contract import digests
from webhooks.inbound import admission, owners
from webhooks.inbound.handlers.handler import Arrival
from webhooks.inbound.models import Forward, Provider, Receipt, Transition
from webhooks.models import Event

# No index finds a merchant's receipts, so one step of a search covers this many ids.
SEARCHED_AT_ONCE = 50_000
# A step ends early once it has this many receipts to look at, since a body can be 1 MiB.
READ_AT_ONCE = 100
# What the receipt then says. Its earlier `detail` can quote the event.
ERASED = "Its data is not kept, because its merchant was deleted or its event was erased."

Outcome = Receipt.Outcome


def erase(receipts: Sequence[Receipt]) -> None:
    """The caller has these receipts locked, or has just made them."""
    # The relay still needs these, and erases each once the other service has been sent it.
    unsent = Forward.objects.filter(receipt__in=receipts, sent_at=None)
    waiting = set(unsent.values_list("receipt", flat=True))
    receipts = [receipt for receipt in receipts if receipt.id not in waiting]
    if not receipts:
        return
    logged = AuditEntry.objects.filter(
        target__in={receipt.provider.route for receipt in receipts},
        detail__event_id__in=[receipt.event_id for receipt in receipts],
    )
    logged.update(detail={})
    for receipt in receipts:
        receipt.event_id, receipt.object_id = map(digests.of, (receipt.event_id, receipt.object_id))
        receipt.body, receipt.detail = None, ERASED
        if receipt.outcome in Receipt.WITH_BODY:
            receipt.outcome = Outcome.DROPPED
    Receipt.objects.bulk_update(receipts, ["event_id", "object_id", "body", "detail", "outcome"])
    Forward.objects.filter(receipt__in=receipts).delete()
    transitions = list(Transition.objects.filter(receipt__in=receipts))
    for transition in transitions:
        transition.object_id = digests.of(transition.object_id)
    Transition.objects.bulk_update(transitions, ["object_id"])


def erase_source_of(event: Event) -> None:
    """Call this while the event still has its idempotency key."""
    key, sources = event.idempotency_key or "", Receipt.objects.filter(published_as=event.id)
    if key.startswith("inbound:"):
        # The provider's id, which ends the key, lets the query use an index.
        _erase_with_repeats(list(_locked(sources.filter(event_id=key.split(":", 2)[-1]))))
    elif key and event.test:  # Its key is stored as a digest.
        _erase_with_repeats(list(_locked(sources)))


def erase_merchant(merchant_id: str, after: int) -> int | None:
    """Search the receipts that follow this id. Return where to go on from, or None at the end."""
    ids = Receipt.objects.filter(id__gt=after).order_by("id").values_list("id", flat=True)
    first, last = ids.first(), ids.last()
    if first is None or last is None:
        return None
    end = min(first + SEARCHED_AT_ONCE - 1, last)
    receipts = list(_possibly_of(merchant_id).filter(id__range=(first, end))[:READ_AT_ONCE])
    _erase_those_of(merchant_id, receipts)
    if len(receipts) == READ_AT_ONCE:
        return receipts[-1].id
    return end if end < last else None


def erase_received_between(merchant_id: str, since: datetime, until: datetime) -> None:
    receipts = Receipt.objects.filter(merchant=merchant_id, received_at__range=(since, until))
    erase(list(_locked(receipts.exclude(detail=ERASED))))


def _possibly_of(merchant_id: str) -> QuerySet[Receipt]:
    """A receipt names no merchant if it is older than that column, or than its merchant."""
    kept = Q(body__isnull=False) | Q(forward__isnull=False)
    published = Event.objects.filter(id=OuterRef("published_as"), merchant=merchant_id)
    unlabelled = Q(merchant=None) & (kept | Exists(published))
    return _locked(Receipt.objects.filter(Q(merchant=merchant_id) | unlabelled))


def _erase_those_of(merchant_id: str, receipts: list[Receipt]) -> None:
    unlabelled: dict[Provider, list[Arrival]] = defaultdict(list)
    for receipt in receipts:
        if receipt.published_as:
            receipt.merchant = merchant_id
        elif not receipt.merchant:
            body = bytes(receipt.body or receipt.forward.body.encode())
            unlabelled[receipt.provider].append(Arrival(receipt, admission.parse(body), body))
    for provider, arrivals in unlabelled.items():
        owners.label(list(provider.rules.all()), arrivals)
    own = [receipt for receipt in receipts if receipt.merchant == merchant_id]
    Receipt.objects.filter(id__in=[receipt.id for receipt in own]).update(merchant=merchant_id)
    _erase_with_repeats(own)


def _erase_with_repeats(receipts: list[Receipt]) -> None:
    """Also the other events that reported the same change to the same business object."""
    about = {(each.provider_id, each.object_id): each for each in receipts if each.object_id}
    others = Receipt.objects.filter(object_id__in=[id for _, id in about])
    repeats = [
        other
        for other in _locked(others.exclude(id__in=[receipt.id for receipt in receipts]))
        if (first := about.get((other.provider_id, other.object_id))) and _repeats(other, first)
    ]
    erase([*receipts, *repeats])


def _repeats(other: Receipt, first: Receipt) -> bool:
    unhandled = other.stored_body is not None and other.event_type == first.event_type
    return unhandled or other.outcome == Outcome.ALREADY_DONE


def _locked(receipts: QuerySet[Receipt]) -> QuerySet[Receipt]:
    with_related = receipts.select_related("provider", "forward").order_by("id")
    return with_related.select_for_update(of=["self"])
