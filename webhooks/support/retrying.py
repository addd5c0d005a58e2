"""Bringing a delivery's next attempt forward."""

from django.db import transaction
from django.utils import timezone

from merchants import audit
from webhooks.contract.refusals import Conflict
from webhooks.deliveries import stamps
from webhooks.models import Delivery


@transaction.atomic
def retry_now(actor: audit.Actor, delivery: Delivery) -> None:
    """The attempt is one of the delivery's eight, only sooner."""
    # Recording an answer replaces the row, so it is read anew after any wait for its lock.
    list(Delivery.objects.filter(id=delivery.id).select_for_update(no_key=True).values("id"))
    delivery.refresh_from_db()
    now = timezone.now()
    if delivery.due_at is None:
        raise Conflict(f"It is {delivery.status.lower()} now, so it has no next attempt.")
    if delivery.held_by_platform:
        raise Conflict("A stop covers it. Lift that first.")
    if delivery.waiting_for:
        raise Conflict("It waits for an earlier event, because its endpoint is ordered.")
    if delivery.is_due:
        raise Conflict("It is due already. It is being sent, or waits for room.")
    delivery.due_at = now
    stamps.make_due(Delivery.objects.filter(id=delivery.id), [delivery.endpoint_id], due_at=now)
    audit.record(actor, "delivery.retried", delivery.id, delivery.endpoint.merchant_id)
