"""Erasing one event's payload. Its id, its type and what became of it stay."""

from django.db import transaction

from merchants import audit
from webhooks.deliveries import first_success, holding
from webhooks.models import Attempt, Event, RejectedPublish


@transaction.atomic
def erase(actor: audit.Actor, event: Event) -> None:
    """The answers to its deliveries go too, since a receiver can repeat what it was sent."""
    holding.cancel_erased(event.deliveries.all())
    taken_from_it = dict.fromkeys(("subject", "payment_id", "order_id"))
    whole = Event.objects.filter(id=event.id).exclude(size=0)
    if whole.update(body=b"", size=0, **taken_from_it):
        audit.record(actor, "event.erased", event.id, event.merchant_id)
    for rows in (event.later_bodies, event.lookups, event.misses):
        rows.all().delete()
    RejectedPublish.objects.filter(merchant=event.merchant_id, replayed_as=event.id).delete()
    for delivery in event.deliveries.all():
        packed = first_success.without_response(delivery)
        event.deliveries.filter(id=delivery.id).update(first_success=packed, order_key=None)
        Attempt.objects.filter(delivery=delivery).update(response_headers=b"", response_body=b"")
