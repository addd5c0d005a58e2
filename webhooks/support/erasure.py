"""Erasing a deleted merchant's data, cut into the steps of a job."""

from django.db.models import QuerySet

from merchants import audit
from merchants.models import ApiKey, AuditEntry
from webhooks.history.selections import Selection, Step
from webhooks.models import (
    Delivery,
    Endpoint,
    Event,
    FeedSample,
    Notice,
    RejectedPublish,
    StoredAnswer,
)
from webhooks.models.bulk_job import JobPing
from webhooks.models.days import days_of

STEP = 500


def matching(selection: Selection) -> QuerySet[Event]:
    return Event.objects.filter(merchant=selection.merchant)


def replay_step(selection: Selection, cursor: str) -> Step:
    """Erase the oldest events or, once there are none, everything else."""
    events = list(matching(selection).only("day").order_by("accepted_at")[:STEP])
    if not events:
        _erase_the_rest(str(selection.merchant))
        return Step()
    _delete(Delivery.objects.of(events))
    ids = [event.id for event in events]
    Event.objects.filter(id__in=ids, day__in=days_of(events)).only("id").delete()
    return Step(len(events))


def _delete(deliveries: QuerySet[Delivery]) -> None:
    # The lock keeps a dispatcher from recording one more attempt, which nothing would refer to.
    ids = list(deliveries.select_for_update().values_list("id", flat=True))
    Delivery.objects.filter(id__in=ids).only("id").delete()


def _erase_the_rest(merchant_id: str) -> None:
    endpoints = Endpoint.objects.filter(merchant=merchant_id)
    # One that was being recorded has outlived its event.
    _delete(Delivery.objects.filter(endpoint__in=list(endpoints.values_list("id", flat=True))))
    endpoints.update(
        **dict.fromkeys(("url", "description", "disabled_reason"), ""),
        **dict.fromkeys(("trusted_root", "client_certificate"), ""),
        filters=[],
        header_names=[],
        oauth=None,
    )
    JobPing.objects.filter(endpoint__merchant=merchant_id).update(error="")
    rejected = RejectedPublish.objects.filter(merchant=merchant_id)
    # Another merchant's row may hold the bytes of the whole batch.
    RejectedPublish.objects.filter(task_id__in=rejected.values("task_id")).update(message=None)
    for model in (RejectedPublish, FeedSample, Notice, StoredAnswer):
        model.objects.filter(merchant=merchant_id).delete()
    ApiKey.objects.filter(merchant=merchant_id).update(name="")
    # The log keeps who did what and when, but not the addresses and names that it quoted.
    entries = AuditEntry.objects.filter(merchant=merchant_id)
    entries.update(detail={})
    entries.filter(actor_kind=audit.Kind.MERCHANT).update(actor="the merchant")
