"""Erasing one event's payload. Its id, its type and what became of it stay."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import Max, Min, Value
from django.db.models.functions import Replace

from merchants import audit
from merchants.models import AuditEntry
from webhooks.contract import outcomes
from webhooks.deliveries import first_success, holding
from webhooks.history import event_keys
from webhooks.http import stored_answers
from webhooks.inbound import erasing
from webhooks.keys import ring
from webhooks.models import Attempt, Delivery, Event, Notice, StoredAnswer
from webhooks.models.bulk_job import JobPing
from webhooks.models.days import days_of
from webhooks.models.event import REFERENCES
from webhooks.models.lookup import EXTERNAL_ID
from webhooks.publishing import rejected_erasure

# The columns, besides its body, that hold what its publisher wrote or something that follows from
# it. The key stays taken, by its digest in `EventKey`.
_ERASED_COLUMNS = (*REFERENCES, "idempotency_key", "exclusions", "traceparent")


@transaction.atomic
def erase(actor: audit.Actor, event: Event) -> None:
    """Doing it again is harmless."""
    # This can take long, so it runs before the lock, which publishers and replays wait for.
    erasing.erase_source_of(event)
    # The lock must come before anything is read or changed. See `history.event_locks`.
    row = Event.objects.filter(id=event.id)
    locked = row.select_for_update().first()
    if locked is None:  # It has just been pruned.
        return
    if not locked.erased:
        audit.record(actor, "event.erased", locked.id, locked.merchant_id)
    rejected_erasure.erase_copies_of(locked)
    if key := locked.idempotency_key:
        # It may have been sent until now, and pruning will no longer know its key.
        event_keys.note_late_pruning([event_keys.key_id(locked.merchant_id, locked.type, key)])
    row.update(body=b"", size=0, **dict.fromkeys(_ERASED_COLUMNS))
    # Its external id stays, as its own id does: the log of its requests holds both.
    lookups = locked.lookups.exclude(field=EXTERNAL_ID)
    for rows in (locked.later_bodies, lookups, locked.misses):
        rows.all().delete()
    # An answer that is in flight is stored without its text once its delivery has left the queue.
    holding.cancel_erased(locked.deliveries.all())
    for delivery in locked.deliveries.all():
        _erase_answers(delivery, locked.merchant_id)
    erase_verifications([locked])


def _erase_answers(delivery: Delivery, merchant_id: str) -> None:
    """A receiver can repeat what it was sent, anywhere in its answer."""
    packed = first_success.without_response(delivery)
    row = Delivery.objects.filter(id=delivery.id, event=delivery.event_id)
    row.update(first_success=packed, order_key=None)
    attempts = Attempt.objects.filter(delivery=delivery)
    attempts.update(response_headers=b"", response_body=b"")
    redirects = attempts.filter(outcome=outcomes.Outcome.REDIRECT)
    for error in set(redirects.values_list("error", flat=True)):
        if not error or error == (plain := outcomes.without_location(error)):
            continue
        # The error quotes the answer's `Location`. Before format 3, these records quoted the error.
        redirects.filter(error=error).update(error=plain)
        emails = Notice.objects.filter(merchant=merchant_id, body__contains=error)
        emails.update(body=Replace("body", Value(error), Value(plain)))
        JobPing.objects.filter(endpoint=delivery.endpoint_id, error=error).update(error=plain)
        entries = AuditEntry.objects.filter(target=delivery.endpoint_id, detail__error=error)
        entries.update(detail={"error": plain})


def erase_verifications(events: Sequence[Event]) -> None:
    """Verifying an endpoint can send it a held event, and the API stores what it answered.

    It is stored for the endpoint's merchant, which can be a parent of the event's.
    """
    deliveries = list(Delivery.objects.of(events).values_list("id", flat=True))
    probes = Attempt.objects.filter(delivery__in=deliveries, day__in=days_of(events), probe=True)
    by_merchant = probes.values_list("endpoint__merchant")
    for merchant_id, first, last in by_merchant.annotate(Min("started_at"), Max("started_at")):
        # The stored answers are encrypted, so only those from that time are opened.
        period = first - stored_answers.CLAIM_LIFETIME, last
        answers = StoredAnswer.objects.filter(merchant=merchant_id, created_at__range=period)
        for answer in answers.exclude(sealed=""):
            text = ring.unseal(answer.sealed, str(answer))
            if any(str(event.id) in text for event in events):
                answer.delete()
