"""Adding deliveries to the queue."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import NamedTuple
from uuid import UUID

import msgspec
from django.db import transaction
from django.utils import timezone

from webhooks import sql
from webhooks.deliveries import ordering, stamps
from webhooks.messaging import wakeups
from webhooks.models import Delivery, delivery

_TICK = timedelta(microseconds=1)
_PENDING = Delivery.Status.PENDING.value
_HELD = Delivery.Status.HELD.value


class Addressed(NamedTuple):
    event_id: UUID
    day: date
    version: int
    endpoint_id: UUID | sql.Id
    endpoint_status: str
    # The event's type, if it is to be held until the merchant saves filters that can judge it.
    unfiltered_type: str | None = None
    # Set if it must arrive after the endpoint's queued deliveries with this key.
    order_key: str | None = None


class _Row(msgspec.Struct):
    id: UUID
    event_id: UUID
    day: date
    endpoint_id: UUID | sql.Id
    version: int
    status: str
    created_at: datetime
    due_at: datetime | None
    unfiltered_type: str | None
    order_key: str | None
    position: int | None


@transaction.atomic(savepoint=False)
def enqueue(
    addressed: Sequence[Addressed],
    trigger: Delivery.Trigger,
    priority: Delivery.Priority = Delivery.Priority.NEW,
) -> list[UUID]:
    """Make one delivery for each, in this order."""
    now, rows = timezone.now(), []
    first = ordering.next_position([(a.endpoint_id, a.order_key) for a in addressed if a.order_key])
    for index, (event_id, day, version, to, state, unfiltered, key) in enumerate(addressed):
        status = _HELD if unfiltered else delivery.waiting_status(state)
        at = now + index * _TICK
        id, due_at = delivery.new_id(at), now if status == _PENDING else None
        position = first + index if key else None
        rows.append(
            _Row(id, event_id, day, to, version, status, at, due_at, unfiltered, key, position)
        )
    sql.execute(
        "deliveries/insert_deliveries",
        rows,
        trigger=trigger.value,
        priority=priority.value,
        stamp=stamps.of_this_transaction(),
    )
    wakeups.dispatchers_after_commit(row.endpoint_id for row in rows if row.due_at)
    return [row.id for row in rows]
