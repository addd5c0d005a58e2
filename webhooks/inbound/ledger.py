"""Recording admitted events and acting on them, in one transaction.

A provider's requests that arrive together are recorded together, since most of the cost is for
each statement and each commit. A group that fails is halved until the event at fault stands alone.

The receipts are inserted first. A concurrent repeat waits on their unique constraint, and then
either finds its receipt committed or, if a fault undid that, takes its place.
"""

import hashlib
from collections.abc import Sequence
from typing import Any

from django.db import IntegrityError, connection, transaction

from webhooks.contract import digests
from webhooks.inbound import acting
from webhooks.inbound.admission import Admitted
from webhooks.inbound.handlers import Arrival
from webhooks.inbound.models import Provider, Receipt
from webhooks.sql import database_errors
from webhooks.sql.halving import halve_on_failure

# Providers are answered within 2 s. One that would wait longer, for a lock or for the first copy
# of its event, is told to retry. A group waits only briefly, and is then split.
STATEMENT_TIMEOUT_MS = 1500
GROUP_LOCK_TIMEOUT_MS = 20

Outcome = Receipt.Outcome
# An event's new receipt, None for a duplicate, or the fault.
Result = Receipt | Exception | None


def record(group: list[Admitted]) -> list[Result]:
    """The result of each of one provider's events."""
    if not group:
        return []
    try:
        return halve_on_failure(group, _record_together, _failed, raises=database_errors.is_outage)
    except Exception as error:
        # Any that were recorded before the outage are duplicates when they are sent again.
        return [error] * len(group)


def is_test(event: dict[str, Any]) -> bool:
    return event.get("test") is True or event.get("livemode") is False


def has_receipt(provider: Provider, event_id: str, *, test: bool) -> bool:
    return provider.receipts.filter(
        event_id__in=(event_id, digests.of(event_id)), test=test
    ).exists()


def _failed(admitted: Admitted, error: Exception) -> list[Result]:
    # Any other broken constraint finds no receipt here, and so is never taken for a duplicate.
    if isinstance(error, IntegrityError) and _identity(admitted) in _recorded([admitted]):
        return [None]
    return [error]


@transaction.atomic
def _record_together(group: Sequence[Admitted]) -> list[Result]:
    if connection.vendor == "postgresql":
        waits = [STATEMENT_TIMEOUT_MS, GROUP_LOCK_TIMEOUT_MS if len(group) > 1 else 0]
        with connection.cursor() as cursor:
            cursor.execute("SET LOCAL statement_timeout = %s; SET LOCAL lock_timeout = %s", waits)
    seen, receipts = _recorded(group), list[Receipt | None]()
    for admitted in group:
        receipts.append(None if _identity(admitted) in seen else _receipt(admitted))
        seen.add(_identity(admitted))
    Receipt.objects.bulk_create(filter(None, receipts))
    fresh = [
        Arrival(receipt, admitted.event, admitted.body)
        for admitted, receipt in zip(group, receipts, strict=True)
        if receipt
    ]
    acting.act(fresh)
    return [*receipts]


def _identity(admitted: Admitted) -> tuple[str, bool]:
    return admitted.event_id, is_test(admitted.event)


def _recorded(group: Sequence[Admitted]) -> set[tuple[str, bool]]:
    # An erased event's receipt has a digest in place of its id.
    ids = {id: each.event_id for each in group for id in (each.event_id, digests.of(each.event_id))}
    # By the ids alone, which leaves the planner no index but the right one.
    rows = Receipt.objects.filter(event_id__in=ids).values_list("provider", "event_id", "test")
    return {(ids[id], test) for provider, id, test in rows if provider == group[0].provider.id}


def _receipt(admitted: Admitted) -> Receipt:
    late, current = admitted.exception is not None, admitted.key.expires_at is None
    return Receipt(
        provider=admitted.provider,
        event_id=admitted.event_id,
        event_type=admitted.event_type,
        test=is_test(admitted.event),
        body_sha256=hashlib.sha256(admitted.body).hexdigest(),
        key_id=admitted.key.key_id,
        signature=Receipt.Signature.CURRENT if current else Receipt.Signature.RETIRING,
        freshness=Receipt.Freshness.LATE if late else Receipt.Freshness.FRESH,
        signed_at=admitted.signed_at,
        outcome=Outcome.IN_REVIEW if late else Outcome.HANDLED,
        exception=admitted.exception,
    )
