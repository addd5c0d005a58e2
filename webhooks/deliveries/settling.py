"""Storing attempts, and what each does to its delivery, with the counts that go with them."""

from collections.abc import Sequence
from datetime import date, datetime
from enum import Enum
from uuid import UUID

import msgspec

from webhooks import sql
from webhooks.deliveries import first_success, stamps
from webhooks.keys import payload_keys
from webhooks.keys.payload_keys import WritingKey
from webhooks.models import Attempt, Delivery, Tally, encrypted
from webhooks.reporting import attempt_counts
from webhooks.reporting.tallies import Tallies
from webhooks.transport.exchange import Exchange

NOT_STORED = "We could not store this attempt's details."
ENDED_MEANWHILE = "Its details were not kept, because the delivery ended while it was being sent."

_DELIVERED = Delivery.Status.DELIVERED.value


class Detail(Enum):
    """How much of an attempt is stored beside its delivery's outcome."""

    WHOLE = "the whole attempt"
    REDUCED = "the attempt without its text"
    NONE = "the delivery's outcome alone"


class Change(msgspec.Struct):
    """What one request does to its delivery."""

    id: sql.Id
    # As it was before the request. A failure is stored only if it still is, and so only once.
    attempt_count: int
    # None leaves its status, its priority and its due time as they are.
    status: str | None = None
    priority: int | None = None
    due_at: datetime | None = None
    settled_at: datetime | None = None
    reason: str | None = None
    # Each is 0 or 1. A probe is recorded but uses up no attempt, and our own fault does neither.
    recorded: int = 1
    used_up: int = 0
    first_attempt_at: datetime | None = None
    first_success: bytes | None = None


class Verdict(msgspec.Struct):
    change: Change
    exchange: Exchange
    endpoint_id: sql.Id
    event_id: str
    probe: bool


class _Changed(msgspec.Struct):
    id: sql.Id
    attempt_count: int
    day: date
    status: str


class _AttemptRow(Exchange, kw_only=True):
    delivery_id: sql.Id
    endpoint_id: sql.Id
    event_id: UUID
    day: date
    number: int
    probe: bool


def delivered(id: sql.Id, attempt_count: int, exchange: Exchange) -> Change:
    began, ended = exchange.started_at, exchange.finished_at
    return Change(id, attempt_count, _DELIVERED, settled_at=ended, first_attempt_at=began)


def store(
    verdicts: Sequence[Verdict], tallies: Tallies, detail: Detail = Detail.WHOLE
) -> list[Verdict]:
    """Call it in an indexed transaction. Returns those that were new, as they have been stored.

    A delivery that has left the queue meanwhile may have been erased, and a receiver can repeat
    what it was sent. So such a delivery's attempt is stored without its text.
    """
    key = None
    if verdicts and detail is Detail.WHOLE:
        key = payload_keys.for_writing()
        _pack_first_successes(verdicts, key)
    changes = [verdict.change for verdict in verdicts]
    queued = _settle(changes)
    # PostgreSQL passes over a row that was changed while the statement waited for it. That row is
    # now locked, so a second try finds it.
    queued |= _settle([each for each in changes if each.id not in queued])
    rest = [each for each in changes if each.id not in queued and each.recorded]
    late = {row.id: row for row in sql.fetch("deliveries/settle_late", _Changed, rest)}

    stored, rows = [], []
    for verdict in verdicts:
        change = verdict.change
        if (row := queued.get(change.id) or late.get(change.id)) is None:
            continue
        if change.id in late or detail is not Detail.WHOLE:
            why = ENDED_MEANWHILE if change.id in late else NOT_STORED
            verdict.exchange, change.first_success = _without_text(verdict.exchange, why), None
        if change.recorded:
            tallies.add(Tally.Metric.ATTEMPTS, verdict.exchange.outcome)
            if not change.first_success or row.attempt_count > 1:
                rows.append(_attempt_row(verdict, row, key))
        if row.status != change.status:
            change.status, change.settled_at = row.status, None
        if change.settled_at:
            tallies.add(Tally.Metric.SETTLED, row.status)
        stored.append(verdict)
    if detail is not Detail.NONE:
        sql.execute("deliveries/insert_attempts", rows)
        attempt_counts.add([(v.endpoint_id, v.exchange) for v in stored if v.change.recorded])
    if detail is not Detail.WHOLE:
        tallies.add(Tally.Metric.REDUCED_ATTEMPTS)
    return stored


def _pack_first_successes(verdicts: Sequence[Verdict], key: WritingKey | None) -> None:
    # A probe keeps a row of its own, by which an erasure finds the verification that sent it.
    firsts = [
        v
        for v in verdicts
        if v.change.status == _DELIVERED and not (v.change.attempt_count or v.probe)
    ]
    packed = first_success.pack_all([(verdict.exchange, verdict.probe) for verdict in firsts])
    of = [(verdict.change.id, verdict.exchange.status_code) for verdict in firsts]
    for verdict, each in zip(firsts, first_success.encrypt_all(key, packed, of), strict=True):
        verdict.change.first_success = each


def _settle(changes: list[Change]) -> dict[sql.Id, _Changed]:
    stamp = stamps.of_this_transaction() if any(each.due_at for each in changes) else None
    return {row.id: row for row in sql.fetch("deliveries/settle", _Changed, changes, stamp=stamp)}


def _without_text(exchange: Exchange, why: str) -> Exchange:
    times = exchange.started_at, exchange.finished_at
    return Exchange(exchange.outcome, "", *times, exchange.status_code, error=why)


def _attempt_row(verdict: Verdict, delivery: _Changed, key: WritingKey | None) -> _AttemptRow:
    row = _AttemptRow(
        *msgspec.structs.astuple(verdict.exchange),
        delivery_id=delivery.id,
        endpoint_id=verdict.endpoint_id,
        event_id=UUID(verdict.event_id),
        day=delivery.day,
        number=delivery.attempt_count,
        probe=verdict.probe,
    )
    for field in encrypted.fields_of(Attempt):
        setattr(row, field.name, field.encrypt(key, getattr(row, field.name), field.owner_of(row)))
    return row
