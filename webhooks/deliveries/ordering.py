"""Sending an ordered endpoint's events one after the other, for each subject or payment.

Publishing gives each delivery a position after those that are queued with its order key, and takes
no lock. The rule itself is applied just before a delivery is sent: if one with a lower position is
still queued, it is marked `BLOCKED` instead, so that its dispatcher no longer comes across it. The
transaction that settles a delivery unblocks the next in line.

The endpoint's one dispatcher does both in one thread, so they cannot race. The job `reconcile`
unblocks what something else has freed, as when the delivery ahead is erased or expires.
"""

import hashlib
import time
from collections.abc import Collection
from uuid import UUID

import msgspec
from django.db import transaction

from webhooks import sql
from webhooks.deliveries import heads, stamps
from webhooks.models import Delivery, Endpoint
from webhooks.models.delivery import DeliveryQuerySet

Key = tuple[UUID | sql.Id, str]

Priority = Delivery.Priority


class Line(msgspec.Struct):
    """The queued deliveries of one order key. It has no ends if there are none."""

    endpoint_id: sql.Id
    order_key: str
    first: sql.Id | None
    last: sql.Id | None


class _Id(msgspec.Struct):
    id: sql.Id


class _Key(msgspec.Struct):
    endpoint_id: UUID | sql.Id
    order_key: str


class _Last(msgspec.Struct):
    position: int | None


def key_among_merchants(merchant_id: str, subject: str) -> str:
    """The order key at an endpoint with `children`, where two merchants can use the same subject.

    It is a digest because the two together can be too long for the column.
    """
    return hashlib.blake2b(f"{merchant_id}\n{subject}".encode(), digest_size=16).hexdigest()


def next_position(keys: Collection[Key]) -> int:
    """A position after everything that is queued with these keys, whatever this clock says."""
    found = []
    if keys:
        with transaction.atomic():
            found = sql.fetch_by_index("deliveries/last_positions", _Last, _rows(keys))
            # This keeps the planner's settings from lasting into the publisher's own transaction.
            transaction.set_rollback(True)
    return max([int(time.time() * 1_000_000), *((row.position or 0) + 1 for row in found)])


def lines(keys: Collection[Key]) -> list[Line]:
    return sql.fetch_by_index("deliveries/ends_of_line", Line, _rows(keys))


def block(ids: Collection[sql.Id]) -> None:
    rows = list(map(_Id, ids))
    sql.execute("deliveries/set_blocked", rows, priority=Priority.BLOCKED.value, stamp=None)


def unblock_next(keys: Collection[Key]) -> None:
    """Unblock the first in line for each of these keys."""
    if firsts := [_Id(line.first) for line in lines(keys) if line.first]:
        stamp = stamps.of_this_transaction()
        sql.execute("deliveries/set_blocked", firsts, priority=Priority.NEW.value, stamp=stamp)


def unblock_freed() -> None:
    """Unblock whatever no longer has a reason to wait."""
    ids = [head.endpoint_id for head in heads.read() if head.priority == Priority.BLOCKED]
    for id, ordered in Endpoint.objects.filter(id__in=ids).values_list("id", "ordered"):
        waiting = blocked().filter(endpoint=id)
        with sql.indexed_transaction(durable=True):
            if ordered:
                unblock_next(set(waiting.values_list("endpoint", "order_key").distinct()))  # type: ignore[arg-type]
            else:
                stamps.make_due(waiting, [id], priority=Priority.NEW)


def blocked() -> DeliveryQuerySet:
    return Delivery.objects.filter(
        status=Delivery.Status.PENDING, priority=Priority.BLOCKED, due_at__isnull=False
    )


def _rows(keys: Collection[Key]) -> list[_Key]:
    return [_Key(*key) for key in set(keys)]
