"""Adding deliveries to the queue."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

import msgspec
from django.utils import timezone

from webhooks import sql
from webhooks.messaging import wakeups
from webhooks.models import Delivery, delivery

_TICK = timedelta(microseconds=1)
_PENDING = Delivery.Status.PENDING.value
_HELD = Delivery.Status.HELD.value


class Addressed(NamedTuple):
    event_id: UUID
    version: int
    endpoint_id: UUID | sql.Id
    endpoint_status: str
    # The event's type, if it is to be held until the merchant saves filters that can judge it.
    unfiltered_type: str | None = None


class _Row(msgspec.Struct):
    id: UUID
    event_id: UUID
    endpoint_id: UUID | sql.Id
    version: int
    status: str
    created_at: datetime
    due_at: datetime | None
    unfiltered_type: str | None


def enqueue(
    addressed: Sequence[Addressed], trigger: Delivery.Trigger, *, bulk: bool = False
) -> list[UUID]:
    """Make one delivery for each, in this order. `bulk` ones give way to new events."""
    now = timezone.now()
    due_at = delivery.behind_fresh_events(now) if bulk else now
    rows = []
    for index, (event_id, version, endpoint_id, state, unfiltered) in enumerate(addressed):
        status = _HELD if unfiltered else delivery.waiting_status(state)
        created_at = now + index * _TICK
        id, due = delivery.new_id(created_at), due_at if status == _PENDING else None
        rows.append(_Row(id, event_id, endpoint_id, version, status, created_at, due, unfiltered))
    sql.execute("deliveries/insert_deliveries", rows, trigger=trigger.value)
    if any(row.due_at for row in rows):
        wakeups.after_commit(wakeups.DISPATCH)
    return [row.id for row in rows]
