"""Accepting events. Every way of publishing ends here, directly or through `group_commit`.

An event and its deliveries are written in one transaction, the caller's own if there is one, so
nothing is sent before it commits or after it rolls back.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from merchants.models import Merchant
from webhooks import sql
from webhooks.contract.refusals import Conflict, Invalid, Refusal
from webhooks.history import event_keys, own_ids, partitions
from webhooks.keys import payload_keys
from webhooks.models import Event
from webhooks.publishing import fanout, repeats, storing, validation
from webhooks.publishing.validation import CheckedEvent

MAX_BATCH_EVENTS = 500
MAX_BATCH_BYTES = 8 * 1024 * 1024


@dataclass(frozen=True, slots=True)
class Receipt:
    id: UUID
    deliveries: int
    repeat: bool = False


class Destinations:
    """The endpoints and partitions that events go to, and their key, read in one round trip."""

    def __init__(self, events: Sequence[CheckedEvent | Refusal], reads: sql.Reads) -> None:
        merchants = {event.merchant for event in events if not isinstance(event, Refusal)}
        self.routes = fanout.routes(merchants, reads)
        self.day = partitions.day_for_new_events(reads)
        self.key = payload_keys.for_writing_with(reads)


def publish(
    merchant: str,
    type: str,
    data: Mapping[str, Any] | str | bytes | None = None,
    *,
    versions: Mapping[Any, Any] | str | bytes | None = None,
    idempotency_key: str | None = None,
    subject: str | None = None,
    time: datetime | str | None = None,
    id: UUID | str | None = None,
    test: bool = False,
    external_id: str | None = None,
) -> Receipt:
    """Accept one event, or raise a `Refusal` that leaves the caller's transaction usable."""
    values = (merchant, type, data, idempotency_key, subject, time, versions, id, test, external_id)
    return publish_event(dict(zip(validation.FIELDS, values, strict=True)))


def publish_event(event: object) -> Receipt:
    """`publish`, for arguments that arrive as one untrusted object."""
    [result] = publish_each([event])
    if isinstance(result, Refusal):
        raise result
    return result


def publish_each(events: Sequence[object]) -> list[Receipt | Refusal]:
    """Accept those events that can be accepted, and say why not for the others."""
    checked = validation.check_all(events)
    with transaction.atomic(savepoint=False):
        return store(checked)


def store(
    events: Sequence[CheckedEvent | Refusal], destinations: Destinations | None = None
) -> list[Receipt | Refusal]:
    """Write the events that passed their check, in the caller's transaction.

    A caller that has something of its own to read can save a round trip with `destinations`.
    """
    valid = {i: event for i, event in enumerate(events) if not isinstance(event, Refusal)}
    stored = _store(valid, destinations or Destinations(events, sql.Reads())) if valid else {}
    return [event if isinstance(event, Refusal) else stored[i] for i, event in enumerate(events)]


def _store(
    valid: dict[int, CheckedEvent], destinations: Destinations
) -> dict[int, Receipt | Refusal]:
    routes = destinations.routes()
    refusals = _refuse_merchants({checked.merchant for checked in valid.values()} - routes.keys())
    results: dict[int, Receipt | Refusal] = {
        index: refusals[each.merchant] for index, each in valid.items() if each.merchant in refusals
    }
    waiting = {index: checked for index, checked in valid.items() if index not in results}
    taken = own_ids.take({checked.id for checked in waiting.values() if checked.id})
    while waiting:
        # Of several events with one id, all but the first wait to see what becomes of that.
        firsts = {each.id: index for index, each in reversed(waiting.items()) if each.id}
        fresh, later = {}, {}
        for index, checked in waiting.items():
            if checked.id in taken:
                results[index] = _repeat(checked, taken[checked.id], routes, "id")
            elif checked.id is None or firsts[checked.id] == index:
                fresh[index] = checked
            else:
                later[index] = checked
        results |= _store_by_key(fresh, routes, destinations)
        taken |= own_ids.take({checked.id for checked in later.values() if checked.id})
        waiting = later
    return results


def _refuse_merchants(ids: set[str]) -> dict[str, Refusal]:
    """For each of these ids, which no existing merchant has, say why."""
    reasons = {id: f"there is no merchant {id!r}. Create it first." for id in ids}
    if ids:
        deleted = Merchant.objects.filter(id__in=ids, deleted_at__isnull=False)
        for id in deleted.values_list("id", flat=True):
            reasons[id] = f"{id!r} has been deleted, and its id cannot be used again."
    return {id: Invalid(reason, "merchant") for id, reason in reasons.items()}


def _store_by_key(
    known: dict[int, CheckedEvent], routes: dict[str, fanout.Routes], destinations: Destinations
) -> dict[int, Receipt | Refusal]:
    results: dict[int, Receipt | Refusal] = {}
    keys = {
        index: event_keys.key_id(checked.merchant, checked.type, checked.stored_key)
        for index, checked in known.items()
        if checked.stored_key
    }
    # The first event with a free key takes it, and any others repeat that one.
    free, originals = event_keys.take({keys[i]: known[i].id for i in reversed(keys)})
    ids = {index: free.pop(key) for index, key in keys.items() if key in free}
    ids |= {index: each.id for index, each in known.items() if each.id and index not in keys}
    nameless = [index for index in known if index not in keys and index not in ids]
    ids |= zip(nameless, own_ids.draw(len(nameless)), strict=True)
    now, new = timezone.now(), []
    for index in sorted(ids):
        checked = known[index]
        plan = fanout.plan(checked, routes[checked.merchant])
        # A microsecond apart, so that lists and replays keep the batch's order.
        new.append(storing.NewEvent(ids[index], now + timedelta(microseconds=index), checked, plan))
        results[index] = Receipt(ids[index], len(plan.recipients))
    if new:
        storing.insert(new, destinations.day(), destinations.key())

    repeated = {index: key for index, key in keys.items() if index not in ids}
    if just_taken := set(repeated.values()) - originals.keys():
        originals |= event_keys.take(dict.fromkeys(just_taken))[1]
    # In key order, since a repeat can lock rows of its event.
    for index in sorted(repeated, key=repeated.__getitem__):
        original = originals[repeated[index]]
        results[index] = _repeat(known[index], original, routes, "idempotency_key")
    return results


def _repeat(
    checked: CheckedEvent, original: Event, routes: dict[str, fanout.Routes], field: str
) -> Receipt | Refusal:
    try:
        deliveries = repeats.accept(checked, original, routes[checked.merchant])
    except Conflict as conflict:
        return conflict.within(field)
    return Receipt(original.id, deliveries, repeat=True)
