"""Sending an ordered endpoint's events one after the other, for each subject or payment.

Publishing gives each delivery a position after those that are queued with its order key, and takes
no lock. The rule itself is applied when a delivery is claimed: if one with a lower position is
still queued, it is marked `BLOCKED` instead, so that claims no longer come across it. When a
delivery settles, the next in line is unblocked.

Blocking and unblocking happen in the thread of the endpoint's one dispatcher, so they cannot race.
Each sweep unblocks what was missed, as after a crash or when a held delivery expires.
"""

import time
from collections.abc import Collection
from datetime import datetime
from uuid import UUID

import msgspec
from django.db import transaction

from webhooks import sql
from webhooks.models import Delivery
from webhooks.models.delivery import DeliveryQuerySet

Key = tuple[UUID | sql.Id, str]

Priority = Delivery.Priority


class Unblocked(msgspec.Struct):
    endpoint_id: sql.Id
    due_at: datetime


class _Id(msgspec.Struct):
    id: sql.Id


class _Key(msgspec.Struct):
    endpoint_id: UUID | sql.Id
    order_key: str


class _First(msgspec.Struct):
    id: sql.Id
    priority: int


class _Last(msgspec.Struct):
    position: int | None


def next_position(keys: Collection[Key]) -> int:
    """A position after everything that is queued with these keys, whatever this clock says."""
    found = []
    if keys:
        with sql.indexed_transaction(durable=True):
            found = sql.fetch("deliveries/last_positions", _Last, _rows(keys))
            # This keeps the planner's settings from lasting into the publisher's own transaction.
            transaction.set_rollback(True)
    return max([int(time.time() * 1_000_000), *((row.position or 0) + 1 for row in found)])


def first_in_line(keys: Collection[Key]) -> set[sql.Id]:
    return {row.id for row in _firsts(keys)}


def block(ids: Collection[sql.Id]) -> None:
    sql.execute("deliveries/set_priority", list(map(_Id, ids)), priority=Priority.BLOCKED.value)


def unblock_next(keys: Collection[Key]) -> list[Unblocked]:
    firsts = [row for row in _firsts(keys) if row.priority == Priority.BLOCKED]
    return sql.fetch("deliveries/set_priority", Unblocked, firsts, priority=Priority.NEW.value)


def unblock_missed(endpoint_ids: Collection[sql.Id]) -> list[Unblocked]:
    """Unblock whatever has no reason to wait at these endpoints."""
    no_longer_ordered = sql.fetch("deliveries/unblock_all", Unblocked, list(map(_Id, endpoint_ids)))
    waiting = (
        blocked()
        .filter(endpoint__in=list(map(UUID, endpoint_ids)))
        .values_list("endpoint", "order_key")
    )
    return no_longer_ordered + unblock_next(set(waiting.distinct()))  # type: ignore[arg-type]


def blocked() -> DeliveryQuerySet:
    return Delivery.objects.filter(
        status=Delivery.Status.PENDING, priority=Priority.BLOCKED, due_at__isnull=False
    )


def _firsts(keys: Collection[Key]) -> list[_First]:
    return sql.fetch("deliveries/first_in_line", _First, _rows(keys))


def _rows(keys: Collection[Key]) -> list[_Key]:
    return [_Key(*key) for key in set(keys)]
