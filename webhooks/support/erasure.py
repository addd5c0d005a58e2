"""Erasing a deleted merchant's data, cut into the steps of a job."""

import re
from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from merchants import audit
from merchants.models import ApiKey, AuditEntry, Merchant
from webhooks.deliveries import holding
from webhooks.history.selections import Selection, Step
from webhooks.inbound import erasing
from webhooks.models import (
    BulkJob,
    Delivery,
    Endpoint,
    Event,
    FeedSample,
    Miss,
    Notice,
    StoredAnswer,
)
from webhooks.models.bulk_job import JobPing
from webhooks.models.days import days_of
from webhooks.models.delivery import DeliveryQuerySet
from webhooks.publishing import rejected_erasure
from webhooks.support import event_erasure, parent_erasure

# The audit log's action for a job that has erased everything.
ERASED = "merchant.erased"
# How many events one step deletes.
STEP = 500
# The job's cursor once it has searched every receipt.
_RECEIPTS_DONE = "receipts done"
# How the cursor starts while the job goes through its children's events.
_AT_CHILDREN = "children "
# Far longer than a provider's request can take to be recorded.
_IN_FLIGHT = timedelta(minutes=1)


def matching(selection: Selection) -> QuerySet[Event]:
    return Event.objects.filter(merchant=selection.merchant)


def run_step(selection: Selection, cursor: str) -> Step:
    """Erase some of its providers' events, or else of its own data, or else all that is left.

    The cursor is the last receipt that has been searched. Receipts come first, because an old one
    is known to be this merchant's only by the event that it became.
    """
    merchant_id = str(selection.merchant)
    if cursor.startswith(_AT_CHILDREN):
        if after_event := parent_erasure.erase_some_filters(
            merchant_id, cursor.removeprefix(_AT_CHILDREN)
        ):
            return Step(cursor=_AT_CHILDREN + after_event)
        return _finish(merchant_id)
    if cursor != _RECEIPTS_DONE:
        after = erasing.erase_merchant(merchant_id, int(cursor or 0))
        return Step(cursor=str(after or _RECEIPTS_DONE))
    if count := _delete_oldest_events(selection):
        return Step(count, cursor=cursor)
    if rejected_erasure.erase_some_of(merchant_id):
        return Step(cursor=cursor)
    for_children = list(Endpoint.objects.filter(merchant=merchant_id, children=True).only("id"))
    if ids := list(
        Delivery.objects.filter(endpoint__in=for_children).values_list("id", flat=True)[:STEP]
    ):
        _delete(Delivery.objects.filter(id__in=ids))
        return Step(cursor=cursor)
    return Step(cursor=_AT_CHILDREN) if for_children else _finish(merchant_id)


def _finish(merchant_id: str) -> Step:
    _erase_the_rest(merchant_id)
    audit.record(audit.SYSTEM, ERASED, merchant_id, merchant_id)
    return Step()


@transaction.atomic
def erase_stragglers(merchant: Merchant) -> None:
    """Erase what was already being written when it was deleted, and was committed after its job."""
    if at := merchant.deleted_at:
        erasing.erase_received_between(merchant.id, at - _IN_FLIGHT, at + _IN_FLIGHT)
        rejected_erasure.erase_some_of(merchant.id)
        _erase_the_rest(merchant.id)


def _delete_oldest_events(selection: Selection) -> int:
    events = list(matching(selection).only("day").order_by("accepted_at")[:STEP])
    rows = Event.objects.filter(id__in=[event.id for event in events], day__in=days_of(events))
    # The lock must come before the deliveries go. See `history.event_locks`.
    list(rows.select_for_update().order_by("id").values_list("id"))
    event_erasure.erase_verifications(events)
    _delete(Delivery.objects.of(events))
    rows.only("id").delete()
    return len(events)


def _delete(deliveries: DeliveryQuerySet) -> None:
    # An answer that is in flight is stored without its text once its delivery has left the queue.
    holding.cancel_erased(deliveries)
    # The lock keeps a dispatcher from recording one more attempt, which nothing would refer to. It
    # passes over a row that such a recording has just replaced, which the next round finds.
    while ids := list(deliveries.select_for_update().values_list("id", flat=True)):
        Delivery.objects.filter(id__in=ids).only("id").delete()


def _erase_the_rest(merchant_id: str) -> None:
    endpoints = Endpoint.objects.filter(merchant=merchant_id)
    ids = list(endpoints.values_list("id", flat=True))
    # One that was being recorded has outlived its event.
    _delete(Delivery.objects.filter(endpoint__in=ids))
    endpoints.update(
        **dict.fromkeys(("url", "description", "disabled_reason"), ""),
        **dict.fromkeys(("trusted_root", "client_certificate"), ""),
        filters=[],
        header_names=[],
        oauth=None,
    )
    Miss.objects.filter(endpoint__in=ids).delete()
    JobPing.objects.filter(endpoint__merchant=merchant_id).update(error="")
    _erase_from_operators_emails(ids)
    # The merchant's own jobs are asked for by the name of its key or of its portal's user.
    jobs = BulkJob.objects.filter(merchant=merchant_id).exclude(kind=BulkJob.Kind.ERASURE)
    jobs.update(requested_by="the merchant")
    for model in (FeedSample, Notice, StoredAnswer):
        model.objects.filter(merchant=merchant_id).delete()
    ApiKey.objects.filter(merchant=merchant_id).update(name="")
    # The log keeps who did what and when, but not the addresses and names that it quoted.
    entries = AuditEntry.objects.filter(merchant=merchant_id)
    entries.update(detail={})
    entries.filter(actor_kind=audit.Kind.MERCHANT).update(actor="the merchant")


def _erase_from_operators_emails(endpoint_ids: list[UUID]) -> None:
    """An alert gives each endpoint one line, with its id and the URL that it had at the time."""
    for id in map(str, endpoint_ids):
        for notice in Notice.objects.filter(merchant=None, body__contains=id).select_for_update():
            plain = f"  * An endpoint of a deleted merchant (id {id})."
            notice.body = re.sub(f".*{id}.*", plain, notice.body)
            notice.save(update_fields=["body"])
