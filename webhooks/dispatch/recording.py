"""Writing down a batch of answers: deliveries, attempts, health and roll-ups, all or nothing."""

import logging
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from enum import Enum
from typing import NamedTuple
from uuid import UUID

import msgspec
from django.conf import settings

from webhooks import sql
from webhooks.contract import retries
from webhooks.contract.outcomes import FINAL_STATUSES, Outcome
from webhooks.deliveries import first_success
from webhooks.dispatch import endpoint_health
from webhooks.dispatch.claiming import Claim
from webhooks.dispatch.endpoint_health import Health
from webhooks.health import outages, pauses
from webhooks.models import Delivery, Outage, Tally, delivery
from webhooks.reporting import attempt_counts
from webhooks.reporting.tallies import Tallies
from webhooks.sql import database_errors
from webhooks.transport.exchange import Exchange

# After a fault of ours, which is seldom over at once.
INTERRUPTION_WAIT = timedelta(seconds=2)
NOT_STORED = "We could not store this attempt's details."

_DELIVERED, _DEAD = Delivery.Status.DELIVERED.value, Delivery.Status.DEAD.value
_PENDING = Delivery.Status.PENDING.value
_PUBLISH = Delivery.Trigger.PUBLISH.value

logger = logging.getLogger(__name__)


class Result(NamedTuple):
    claim: Claim
    token: int
    exchange: Exchange


class Retry(NamedTuple):
    endpoint_id: sql.Id
    priority: int
    due_at: datetime


class _Detail(Enum):
    """How much of an attempt is stored beside its delivery's outcome."""

    WHOLE = "the whole attempt"
    REDUCED = "the attempt without its text"
    NONE = "the delivery's outcome alone"


class _Verdict(msgspec.Struct):
    """What one result does to its delivery."""

    id: sql.Id
    token: int
    status: str
    priority: int
    # Each is 0 or 1. A probe is recorded but uses up no attempt, and our own fault does neither.
    recorded: int = 1
    used_up: int = 0
    first_attempt_at: datetime | None = None
    due_at: datetime | None = None
    settled_at: datetime | None = None
    reason: str | None = None
    first_success: bytes | None = None


class _Settled(msgspec.Struct):
    id: sql.Id
    attempt_count: int
    day: date


class _AttemptRow(Exchange, kw_only=True):
    delivery_id: sql.Id
    endpoint_id: sql.Id
    event_id: UUID
    day: date
    number: int
    probe: bool


def record(results: Sequence[Result]) -> list[Retry]:
    """Raises only while the database is unavailable. Recording results again is harmless."""
    return _record_or_split(_one_each(results))


def _record_or_split(results: list[Result]) -> list[Retry]:
    """Halve a batch that is refused for its content, until the result at fault stands alone."""
    try:
        return _store(results, _Detail.WHOLE)
    except Exception as error:
        if database_errors.is_temporary(error):
            raise
        refusal = type(error).__name__
    if len(results) == 1:
        return _record_reduced(results[0], refusal)
    middle = len(results) // 2
    return _record_or_split(results[:middle]) + _record_or_split(results[middle:])


def _record_reduced(result: Result, refusal: str) -> list[Retry]:
    # Only an error's type is logged, since its message can quote the URL and the answer.
    for detail in (_Detail.REDUCED, _Detail.NONE):
        try:
            stored = _store([result], detail)
        except Exception as error:
            if database_errors.is_temporary(error):
                raise
        else:
            message = "An attempt could not be stored (%s), so we stored %s"
            logger.error(message, refusal, detail.value, extra=_ids(result.claim))
            return stored
    message = "A delivery could not be updated (%s). It is sent again when its claim runs out"
    logger.error(message, refusal, extra=_ids(result.claim))
    return []


def _one_each(results: Sequence[Result]) -> list[Result]:
    """After a stall, a delivery can be here under an expired claim and a new one."""
    best: dict[sql.Id, Result] = {}
    for result in results:
        earlier = best.get(result.claim.id)
        if earlier is None or earlier.exchange.outcome is not Outcome.DELIVERED:
            best[result.claim.id] = result
    return list(best.values())


def _store(results: list[Result], detail: _Detail) -> list[Retry]:
    with sql.indexed_transaction(durable=True):
        health = endpoint_health.lock([(r.claim, r.exchange) for r in results])
        outage = outages.latest() if any(unanswered(r.exchange) for r in results) else None
        verdicts = [_judge(r, health.get(r.claim.endpoint_id), outage) for r in results]
        if detail is _Detail.WHOLE:
            _pack_first_successes(results, verdicts)
        settled = _settle(verdicts)
        # The others' claims had run out, and someone else has taken those deliveries over.
        accepted = [pair for pair in zip(results, verdicts, strict=True) if pair[1].id in settled]
        recorded = [pair for pair in accepted if pair[1].recorded]
        if detail is not _Detail.NONE:
            rows = [
                _attempt_row(result, settled[verdict.id], detail)
                for result, verdict in recorded
                if not verdict.first_success or settled[verdict.id].attempt_count > 1
            ]
            sql.execute("dispatch/insert_attempts", rows)
            attempt_counts.add([(r.claim.endpoint_id, r.exchange) for r, _ in recorded])
        _update_health(accepted, health)
        _tally(recorded, detail)

    for result, verdict in accepted:
        _log(result, verdict)
    if settings.WEBHOOKS_TRACING:
        from webhooks.dispatch import attempt_spans  # noqa: PLC0415 - loaded only if it is on

        for (claim, _, exchange), verdict in recorded:
            attempt_spans.add(claim, exchange, verdict.status)
    return [Retry(r.claim.endpoint_id, v.priority, v.due_at) for r, v in accepted if v.due_at]


def _pack_first_successes(results: list[Result], verdicts: list[_Verdict]) -> None:
    firsts = [
        (result, verdict)
        for result, verdict in zip(results, verdicts, strict=True)
        if verdict.status == _DELIVERED and result.claim.attempt_count == 0
    ]
    packed = first_success.pack_all([(r.exchange, r.claim.paused) for r, _ in firsts])
    for (_, verdict), each in zip(firsts, packed, strict=True):
        verdict.first_success = each


def _settle(verdicts: list[_Verdict]) -> dict[sql.Id, _Settled]:
    settled = {row.id: row for row in sql.fetch("dispatch/settle", _Settled, verdicts)}
    # PostgreSQL passes over a row that was changed while the statement waited for it. That row is
    # now locked, so a second try finds it.
    rest = [each for each in verdicts if each.id not in settled]
    settled |= {row.id: row for row in sql.fetch("dispatch/settle", _Settled, rest)}
    late = [each for each in verdicts if each.id not in settled and each.status == _DELIVERED]
    return settled | {row.id: row for row in sql.fetch("dispatch/settle_late", _Settled, late)}


def unanswered(exchange: Exchange) -> bool:
    """Whether we tried to reach the endpoint and got no status from it."""
    if exchange.outcome is Outcome.INTERRUPTED:
        # Without headers it was given back before any request was made.
        return bool(exchange.request_headers)
    return exchange.status_code is None and exchange.outcome is not Outcome.NO_TOKEN


def _judge(result: Result, health: Health | None, outage: Outage | None) -> _Verdict:
    claim, token, exchange = result
    verdict = _Verdict(claim.id, token, _DEAD, claim.priority, first_attempt_at=exchange.started_at)
    due_at: datetime | None = None
    if exchange.outcome is Outcome.DELIVERED:
        verdict.status = _DELIVERED
    elif _our_fault(exchange, outage):
        verdict.recorded, verdict.first_attempt_at = 0, None
        due_at = exchange.finished_at + INTERRUPTION_WAIT
    elif claim.paused and exchange.status_code not in FINAL_STATUSES:
        # This puts it behind the other waiting deliveries, so that probes take them in turn.
        verdict.first_attempt_at, due_at = None, exchange.finished_at
        verdict.priority = Delivery.Priority.BACKLOG.value
    else:
        verdict.used_up, verdict.priority = 1, Delivery.Priority.RETRY.value
        schedule = retries.Schedule(settings.WEBHOOKS_RETRY_DELAYS, settings.WEBHOOKS_RETRY_JITTER)
        due_at = schedule.next_attempt(
            failures=claim.failures + 1,
            first_attempt_at=claim.first_attempt_at or exchange.started_at,
            failed_at=exchange.finished_at,
            status_code=exchange.status_code,
            retry_after=_retry_after(exchange),
        )
    if due_at:
        verdict.status = delivery.waiting_status(health.status) if health else _PENDING
    if verdict.status == _PENDING:
        verdict.due_at = due_at
    elif verdict.status != Delivery.Status.HELD:
        verdict.settled_at = exchange.finished_at
        verdict.reason = _reason(verdict.status, exchange)
    return verdict


def _reason(status: str, exchange: Exchange) -> str | None:
    if status == _DEAD:
        final = exchange.status_code in FINAL_STATUSES
        return (Delivery.Reason.FINAL_STATUS if final else Delivery.Reason.OUT_OF_ATTEMPTS).value
    return None if status == _DELIVERED else Delivery.Reason.ENDPOINT_DELETED.value


def _our_fault(exchange: Exchange, outage: Outage | None) -> bool:
    if exchange.outcome is Outcome.INTERRUPTED:
        return True
    return unanswered(exchange) and bool(outage and outage.covers(exchange.started_at))


def _attempt_row(result: Result, settled: _Settled, detail: _Detail) -> _AttemptRow:
    claim, _, exchange = result
    if detail is _Detail.REDUCED:
        exchange = Exchange(
            exchange.outcome,
            "",
            exchange.started_at,
            exchange.finished_at,
            exchange.status_code,
            error=NOT_STORED,
        )
    return _AttemptRow(
        *msgspec.structs.astuple(exchange),
        delivery_id=claim.id,
        endpoint_id=claim.endpoint_id,
        event_id=UUID(claim.event_id),
        day=settled.day,
        number=settled.attempt_count,
        probe=claim.paused,
    )


def _update_health(accepted: list[tuple[Result, _Verdict]], health: dict[sql.Id, Health]) -> None:
    failed = set()
    for (claim, _, exchange), verdict in accepted:
        if (endpoint := health.get(claim.endpoint_id)) is None:
            continue
        if unanswered(exchange):
            endpoint.note_silence(exchange)
        elif verdict.recorded:
            endpoint.note_answer(to_probe=claim.probe)
        if exchange.outcome is Outcome.DELIVERED:
            endpoint.note_success(exchange.finished_at)
        elif verdict.recorded:
            endpoint.note_failure(exchange, _retry_after(exchange), dead=verdict.status == _DEAD)
            if not claim.paused:
                failed.add(UUID(claim.endpoint_id))
    endpoint_health.save(health)
    if failed:
        pauses.pause_if_due(failed)


def _tally(recorded: list[tuple[Result, _Verdict]], detail: _Detail) -> None:
    tallies = Tallies()
    for (claim, _, exchange), verdict in recorded:
        tallies.add(Tally.Metric.ATTEMPTS, exchange.outcome)
        if verdict.settled_at:
            tallies.add(Tally.Metric.SETTLED, verdict.status)
        # Time spent in an endpoint's pause says nothing about how prompt we are.
        if claim.trigger != _PUBLISH or claim.waited_in_pause:
            continue
        if claim.attempt_count == 0:
            waited = exchange.started_at - claim.created_at
            tallies.add_latency(Tally.Metric.FIRST_ATTEMPT_LATENCY, waited.total_seconds())
        if verdict.status == _DELIVERED:
            waited = exchange.finished_at - claim.created_at
            tallies.add_latency(Tally.Metric.DELIVERY_LATENCY, waited.total_seconds())
    if detail is not _Detail.WHOLE:
        tallies.add(Tally.Metric.REDUCED_ATTEMPTS)
    tallies.save()


def _retry_after(exchange: Exchange) -> float | None:
    return retries.retry_after_seconds(exchange.header(b"retry-after"), exchange.finished_at)


def _log(result: Result, verdict: _Verdict) -> None:
    claim, _, exchange = result
    level = {_DELIVERED: logging.DEBUG, _DEAD: logging.WARNING}.get(verdict.status, logging.INFO)
    if logger.isEnabledFor(level):
        # An endpoint's error can quote a redirect's URL, query and all. Ours cannot.
        ours = exchange.outcome is Outcome.INTERRUPTED
        how = exchange.error if ours else exchange.status_code or exchange.outcome
        message = "Attempt ended (%s); the delivery is %s"
        logger.log(level, message, how, verdict.status, extra=_ids(claim))


def _ids(claim: Claim) -> dict[str, object]:
    return {
        "event_id": claim.event_id,
        "delivery_id": UUID(claim.id),
        "endpoint_id": UUID(claim.endpoint_id),
    }
