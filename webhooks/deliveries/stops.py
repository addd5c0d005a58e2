"""Stopping some events' deliveries while the platform looks into a mistake.

Making or lifting a stop writes only its own row, so it takes no longer with a million deliveries
waiting, and needs neither Redis nor a worker. Dispatchers do the rest:

- The statement that loads a delivery also says whether a stop covers it. If one does, the delivery
  is set aside, by giving it that stop's `priority`.
- An endpoint has one queue for each priority, so what is set aside is in nothing else's way.
- Dispatchers do not read a stop's queues while it is in force. Afterwards they catch up on them as
  on any other. A delivery that a second stop covers then moves on to that one's queue.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from merchants import audit
from merchants.models import Merchant
from webhooks import formats, sql
from webhooks.catalogue import Catalogue
from webhooks.contract import typed_input
from webhooks.contract.refusals import Conflict, Invalid
from webhooks.deliveries import heads
from webhooks.models import Delivery, JobLock, Stop, finding
from webhooks.models.stop import MAX_REASON
from webhooks.reporting.capped_counts import CappedCount

# Every delivery is compared with every stop in force.
MOST_IN_FORCE = 1000
# Stops take these in turn, so one comes round again only long after its queues have emptied.
PRIORITIES = range(Delivery.Priority.BLOCKED + 1, 2**15)
# How far a stop's deliveries are counted for people. Metrics count further.
MOST_COUNTED = 100_000


@transaction.atomic
def create(
    actor: audit.Actor, reason: str, type: str | None = None, merchant: str | None = None
) -> Stop:
    formats.require_newest("A stop")
    stop = Stop(reason=_given(reason, "reason", MAX_REASON), created_by=actor.name)
    # A misspelt name would stop nothing, and a blank one must not stop everything.
    if type is not None:
        stop.type = Catalogue().type(_given(type, "type")).name
    if merchant is not None:
        existing = Merchant.objects.existing()
        stop.merchant = finding.by_id(
            existing, _given(merchant, "merchant"), "merchant", "merchant"
        )
    JobLock.objects.select_for_update().get_or_create(job="stops")
    stop.priority, stop.created_at = _next_priority(), timezone.now()
    stop.save(force_insert=True)
    _log(actor, "stop.created", stop)
    return stop


@transaction.atomic
def lift(actor: audit.Actor, id: UUID) -> Stop:
    """Lifting it again changes nothing."""
    stop = finding.by_id(Stop.objects.select_for_update(), id, "stop")
    if stop.lifted_at is None:
        stop.lifted_at, stop.lifted_by = timezone.now(), actor.name
        stop.save()
        _log(actor, "stop.lifted", stop)
    return stop


def waiting(stops: Iterable[Stop], ceiling: int = MOST_COUNTED) -> dict[Stop, CappedCount]:
    """How many deliveries are in each stop's queues. Each is in one, however many cover it."""
    counts = dict.fromkeys(stops, CappedCount(0))
    endpoint_ids = defaultdict(list)
    for head in heads.read() if counts else ():
        endpoint_ids[head.priority].append(UUID(head.endpoint_id))
    for stop in counts:
        if ids := endpoint_ids.get(stop.priority):
            queues = Delivery.objects.queued().filter(
                endpoint__in=ids, priority=stop.priority, due_at__isnull=False
            )
            with sql.indexed_read():
                in_order = queues.order_by("endpoint", "priority", "due_at").values("due_at")
                counts[stop] = CappedCount.of(in_order, ceiling)
    return counts


def time_in_force(stops: Iterable[Stop], since: datetime, until: datetime) -> timedelta:
    """For how much of this period at least one of them was in force."""
    total, counted_to = timedelta(), since
    for stop in sorted(stops, key=lambda stop: stop.created_at):
        start, end = max(stop.created_at, counted_to), min(stop.lifted_at or until, until)
        if start < end:
            total, counted_to = total + (end - start), end
    return total


def _given(value: str, field: str, limit: int = typed_input.MAX_TEXT) -> str:
    if text := typed_input.line(value, field, limit):
        return text
    raise Invalid("may not be blank.", field)


def _next_priority() -> int:
    taken = set(Stop.objects.in_force().values_list("priority", flat=True))
    if len(taken) >= MOST_IN_FORCE:
        raise Conflict(f"{len(taken):,} stops are in force, which is the limit. Make a wider one.")
    # Lifted stops are never deleted, so their count only rises.
    turn = Stop.objects.count() % len(PRIORITIES)
    in_turn: list[int] = [*PRIORITIES[turn:], *PRIORITIES]
    return next(each for each in in_turn if each not in taken)


def _log(actor: audit.Actor, action: str, stop: Stop) -> None:
    # The entry is not the merchant's, or its export would give away the reason.
    audit.record(
        actor, action, stop.id, None, reason=stop.reason, type=stop.type, merchant=stop.merchant_id
    )
