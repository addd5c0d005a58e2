"""Moving an endpoint's waiting deliveries between pending, held and cancelled as it changes.

Nothing is sent to an endpoint that is not active, because its status is read with each delivery. So
the rows can follow afterwards, in short transactions. The job `reconcile` finds those that a
publisher committed while the status was changing.

A delivery with an `unfiltered_type` also stays held until the merchant saves filters that fit that
type. It is then released if it passes them, and otherwise cancelled.
"""

from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from webhooks import sql
from webhooks.contract.clocks import deadline_check
from webhooks.deliveries import ordering, stamps
from webhooks.messaging import wakeups
from webhooks.models import Delivery, Endpoint, Event, delivery
from webhooks.models.delivery import DeliveryQuerySet
from webhooks.subscriptions import content_filters, stored_events

STEP = 2000

Status = Delivery.Status


def update_statuses(endpoint: Endpoint) -> None:
    """Move the first deliveries now, and leave a large remainder to a worker."""
    if _step(endpoint):
        wakeups.after_commit(wakeups.RECONCILE)


@transaction.atomic
def filters_saved(endpoint: Endpoint) -> None:
    """Judge the first of what was held for these filters, even if it cannot be sent yet."""
    current = Endpoint.objects.select_for_update(no_key=True).get(id=endpoint.id)
    _judge(current, _oldest(_movable(current).exclude(unfiltered_type=None)))
    update_statuses(current)


def cancel_erased(deliveries: DeliveryQuerySet) -> None:
    """When it returns, no answer to any of them can still be stored with its text."""
    cancel(deliveries, Delivery.Reason.ERASED)


def cancel(deliveries: DeliveryQuerySet, reason: Delivery.Reason) -> None:
    # Recording a failure replaces the row, and an update that was waiting for it passes it over.
    while deliveries.queued().exists():
        deliveries.queued().update(
            status=Status.CANCELLED, reason=reason, settled_at=timezone.now(), due_at=None
        )


def reconcile() -> None:
    pending, held = (Q(delivery.has_deliveries(status)) for status in (Status.PENDING, Status.HELD))
    active, deleted = Q(status=Endpoint.Status.ACTIVE), Q(status=Endpoint.Status.DELETED)
    mismatched = (~active & pending) | ((active | deleted) & held)
    with sql.indexed_read():
        unfinished = list(Endpoint.objects.filter(mismatched))
    time_is_up = deadline_check()
    while unfinished and not time_is_up():
        unfinished = [endpoint for endpoint in unfinished if _step(endpoint)]
    ordering.unblock_freed()


@transaction.atomic
def _step(endpoint: Endpoint) -> bool:
    """Give the oldest deliveries the status that suits the endpoint. True if more may be left."""
    # The lock keeps the endpoint's status from changing, and keeps two releases in order.
    current = Endpoint.objects.select_for_update(no_key=True).get(id=endpoint.id)
    wanted = delivery.waiting_status(current.status)
    now = timezone.now()
    changes: dict[str, Any] = {"status": wanted, "due_at": None}
    if wanted == Status.PENDING:
        if current.state.trial_is_running:
            return False
        changes |= {
            "stamp": stamps.of_this_transaction(),
            "due_at": now,
            "priority": Delivery.Priority.BACKLOG,
            "trigger": Delivery.Trigger.RELEASE,
            "failures": 0,
            "first_attempt_at": None,
        }
    elif wanted == Status.CANCELLED:
        changes |= {"settled_at": now, "reason": Delivery.Reason.ENDPOINT_DELETED}

    moved = 0
    for status in {Status.PENDING.value, Status.HELD.value} - {wanted}:
        if wanted == Status.PENDING:
            ids = _oldest(_movable(current))
            moved += _judge(current, ids)
        else:
            ids = _oldest(current.deliveries.filter(status=status))
        moved += Delivery.objects.queued().filter(id__in=ids).update(**changes)
    if moved and wanted == Status.PENDING:
        wakeups.dispatchers_after_commit([endpoint.id])
    return moved >= STEP


def _movable(endpoint: Endpoint) -> QuerySet[Delivery]:
    """Its held deliveries, less those that still wait for filters."""
    held = endpoint.deliveries.filter(status=Status.HELD)
    return held.exclude(unfiltered_type__in=list(content_filters.lapsed(endpoint)))


def _oldest(deliveries: QuerySet[Delivery]) -> list[UUID]:
    oldest = deliveries.order_by("created_at", "id").select_for_update(
        no_key=True, skip_locked=True
    )
    return list(oldest.values_list("id", flat=True)[:STEP])


def _judge(endpoint: Endpoint, ids: list[UUID]) -> int:
    """Cancel those that waited for its filters and do not pass them. Returns how many."""
    waited = Delivery.objects.queued().filter(id__in=ids).exclude(unfiltered_type=None)
    events = list(Event.objects.filter(id__in=waited.values("event")).defer("body"))
    if not events:
        return 0
    verdicts = stored_events.judge(endpoint, [event for event in events if endpoint.takes(event)])
    excluded = waited.exclude(event__in=[v.event.id for v in verdicts if v.passes])
    cancelled = excluded.update(
        status=Status.CANCELLED, reason=Delivery.Reason.FILTERED, settled_at=timezone.now()
    )
    waited.update(unfiltered_type=None)
    return cancelled
