"""Stamping a delivery with the transaction that made it due, which is how dispatchers find it.

Whatever makes a delivery pending, or changes when it is due, must stamp it. One that lacks a stamp
waits for its dispatcher's next audit. See `webhooks.dispatch.commits`.
"""

from collections.abc import Iterable
from uuid import UUID

import msgspec
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL

from webhooks import sql
from webhooks.messaging import wakeups
from webhooks.models import Delivery

_TRANSACTION_ID = RawSQL("CAST(CAST(pg_current_xact_id() AS text) AS bigint)", ())


class _Counter(msgspec.Struct):
    value: int


def of_this_transaction() -> RawSQL:
    """SQLite has no transaction ids. It has one writer at a time, so a counter serves."""
    if sql.vendor() == "postgresql":
        return _TRANSACTION_ID
    [counter] = sql.fetch("deliveries/next_stamp", _Counter)
    return RawSQL(str(counter.value), ())  # noqa: S611


@transaction.atomic(savepoint=False)
def make_due(
    deliveries: QuerySet[Delivery], at_endpoints: Iterable[UUID | sql.Id], **changes: object
) -> int:
    """Change and stamp these deliveries, and wake their dispatchers. Returns how many."""
    if changed := deliveries.update(stamp=of_this_transaction(), **changes):
        wakeups.dispatchers_after_commit(at_endpoints)
    return changed
