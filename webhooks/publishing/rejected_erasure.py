"""Taking what has been erased out of the rejected publishes."""

import json
from collections.abc import Callable, Iterator
from itertools import islice

from django.db.models import Q, QuerySet

from merchants.models import AuditEntry, Merchant
from webhooks.contract import digests, envelope, payloads
from webhooks.contract.unchecked_events import RefusedEvent
from webhooks.history import event_keys, event_locks
from webhooks.models import Event, RejectedPublish
from webhooks.models.event import REFERENCES

# A payload can have any number of fields, and each guess is a parameter of a query.
_MOST_GUESSES = 100
# How many rows are read by one query, and erased by one step of a merchant's erasure.
STEP = 100
# The reason that a deleted merchant's rejected publish is given in place of its own.
_MERCHANT_DELETED = "The merchant has been deleted, so the event was not kept."


def insert_without_erased_data(row: RejectedPublish) -> None:
    """Store a new row, but not its payload if that has been erased. Call this in a transaction."""
    if reason := _why_not_kept(row.payload, row.type):
        _remove_payload(row, reason)
    if not _emptied_twins(row).exists():
        RejectedPublish.objects.bulk_create([row], ignore_conflicts=True)


def erase_copies_of(event: Event) -> None:
    """Call this while the event still has its payload and its key."""
    for row in RejectedPublish.objects.filter(replayed_as=event.id, merchant=event.merchant_id):
        _delete(row)
    data = [payloads.parse(envelope.data_of(body)) for body in event.bodies.values()]
    ids = _spellings(event.idempotency_key, event.payment_id, event.order_id, event.subject)

    def likely(payload: str) -> bool:
        return any(id in payload for id in ids) or event.id.hex[:8] in payload.lower()

    for row, refused in _of_merchant(event.merchant_id, Q(type__in=(event.type, "")), likely):
        keys = [event_keys.stored_key(key, test=refused.test) for key in refused.keys]
        same_data = refused.test == event.test and any(map(refused.has_data, filter(None, data)))
        if refused.id == event.id or event.idempotency_key in keys or same_data:
            _empty(row, _event_erased(event))


def erase_some_of(merchant_id: str) -> bool:
    """Return whether there were any."""
    found = list(islice(_of_merchant(merchant_id, Q(), bool), STEP))
    for row, refused in found:
        if refused.merchants == [merchant_id]:
            _delete(row)
        else:
            # It may hold another merchant's event too, so staff must still learn of it.
            _empty(row, _MERCHANT_DELETED)
    return bool(found)


def _why_not_kept(payload: str, type: str) -> str | None:
    refused = RefusedEvent(payload)
    named = Merchant.objects.filter(id__in=refused.merchants[:_MOST_GUESSES])
    merchants = dict(named.values_list("id", "deleted_at"))
    if any(merchants.values()):
        return _MERCHANT_DELETED
    keys = [
        event_keys.key_id(merchant, type, event_keys.stored_key(key, test=refused.test))
        for merchant in merchants
        for key in refused.keys[:_MOST_GUESSES]
    ]
    ids = [*event_keys.event_ids(keys), *filter(None, [refused.id])]
    repeated = Event.objects.filter(id__in=ids, merchant__in=merchants).only("day")
    event_locks.keep_from_erasure(list(repeated))
    erased = repeated.filter(size=0).first()
    return _event_erased(erased) if erased else None


def _remove_payload(row: RejectedPublish, reason: str) -> None:
    """Change the row, unsaved, so that it only says that something was rejected and why."""
    _forget_task(row)
    # A task's id is its events' default key, and publishers put their own text in both.
    row.task_id, row.reason = digests.of(row.task_id), reason
    row.payload = row.order_id = row.payment_id = row.subject = ""
    row.message, row.has_event = None, False


def _of_merchant(
    merchant_id: str, among: Q, likely: Callable[[str], bool]
) -> Iterator[tuple[RejectedPublish, RefusedEvent]]:
    """Also those whose `merchant` field is missing, and that name it in some other way.

    The database cannot search an encrypted payload. `likely` saves parsing most of them.
    """
    rows = RejectedPublish.objects.filter(among, merchant__in=(merchant_id, "")).exclude(payload="")
    names, after = _spellings(merchant_id), 0
    while page := list(rows.filter(id__gt=after).defer("message").order_by("id")[:STEP]):
        after = page[-1].id
        for row in page:
            payload = row.payload
            if likely(payload) and (row.merchant or any(name in payload for name in names)):
                refused = RefusedEvent(payload)
                if row.merchant or merchant_id in refused.merchants:
                    yield row, refused


def _spellings(*texts: str | None) -> set[str]:
    """Each of these texts, as it is and as JSON escapes it."""
    return {
        spelling
        for text in filter(None, texts)
        for spelling in (text, json.dumps(text)[1:-1], payloads.spell(text)[1:-1])
    }


def _delete(row: RejectedPublish) -> None:
    _forget_task(row)
    row.delete()


def _empty(row: RejectedPublish, reason: str) -> None:
    _remove_payload(row, reason)
    _emptied_twins(row).delete()
    row.save(update_fields=["task_id", "reason", "payload", "message", "has_event", *REFERENCES])


def _emptied_twins(row: RejectedPublish) -> QuerySet[RejectedPublish]:
    """What is left of the same event from another delivery of the same message."""
    same = Q(task_id=digests.of(row.task_id), position=row.position, digest=row.digest)
    return RejectedPublish.objects.filter(same)


def _forget_task(row: RejectedPublish) -> None:
    # The row of a batch's first event holds the bytes of the whole batch.
    RejectedPublish.objects.filter(task_id=row.task_id).exclude(message=None).update(message=None)
    logged = AuditEntry.objects.filter(target=str(row), action__startswith="rejected_publish.")
    logged.update(target=f"{digests.of(row.task_id)}[{row.position}]")


def _event_erased(event: Event) -> str:
    return (
        f"It repeats event {event.id}, which has been erased, so its payload was not kept. "
        "A corrected event needs an idempotency key and an id of its own."
    )
