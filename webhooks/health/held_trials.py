"""Verifying a suspended endpoint with its oldest held delivery.

Code that was written for another system refuses our ping however well it works. So for an endpoint
on a compatibility profile, a real delivery decides. It uses up none of that delivery's attempts.
"""

import random
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from webhooks.contract.message import Message
from webhooks.contract.outcomes import CLAIM_SECONDS, Outcome
from webhooks.models import Attempt, Delivery, Endpoint, Tally
from webhooks.reporting import attempt_counts
from webhooks.reporting.tallies import Tallies

Status = Delivery.Status


@transaction.atomic
def claim(endpoint: Endpoint, ping: Attempt) -> Delivery | None:
    """None unless this is such an endpoint, it refused the ping, and it has a held delivery."""
    if ping.ok or ping.status_code is None or not endpoint.profile_id:
        return None
    # A disabled endpoint is never sent a real payment, even if it is suspended too.
    held = endpoint.deliveries.filter(
        status=Status.HELD,
        unfiltered_type=None,
        endpoint__status=Endpoint.Status.SUSPENDED_UNHEALTHY,
    )
    locked = held.select_for_update(no_key=True, of=["self"])
    oldest = locked.order_by("created_at", "id").first()
    if oldest and oldest.waiting_for:
        oldest = locked.filter(id=oldest.waiting_for).first()
    if oldest is None or oldest.in_flight or oldest.event.erased:
        return None
    oldest.claim = random.getrandbits(62)
    until = timezone.now() + timedelta(seconds=CLAIM_SECONDS)
    Delivery.objects.queued().filter(id=oldest.id).update(claim=oldest.claim, claimed_until=until)
    return oldest


def message_of(delivery: Delivery) -> Message:
    return Message(str(delivery.event_id), delivery.event.type, delivery.version, delivery.body)


@transaction.atomic
def record(delivery: Delivery, attempt: Attempt) -> Attempt:
    ours = Delivery.objects.queued().filter(id=delivery.id, claim=delivery.claim)
    current = ours.select_for_update(no_key=True).first()
    if current is None or attempt.outcome == Outcome.INTERRUPTED:
        return attempt
    attempt.delivery, attempt.event_id, attempt.day = current, current.event_id, current.day
    attempt.number, attempt.probe = current.attempt_count + 1, True
    attempt.save()
    attempt_counts.add([(current.endpoint_id, attempt)])
    tallies = Tallies()
    tallies.add(Tally.Metric.ATTEMPTS, attempt.outcome)
    changes: dict[str, object] = {"attempt_count": attempt.number}
    if attempt.ok:
        changes |= {"status": Status.DELIVERED, "settled_at": attempt.finished_at, "due_at": None}
        tallies.add(Tally.Metric.SETTLED, Status.DELIVERED.value)
    ours.update(claim=None, claimed_until=None, **changes)
    tallies.save()
    return attempt
