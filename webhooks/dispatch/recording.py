"""Writing down a batch of answers: deliveries, attempts, health and roll-ups, all or nothing."""

import logging
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple
from uuid import UUID

from django.conf import settings

from webhooks import sql
from webhooks.contract import retries
from webhooks.contract.outcomes import FINAL_STATUSES, Outcome
from webhooks.deliveries import holding, ordering, settling, stops
from webhooks.deliveries.settling import Change, Detail, Verdict
from webhooks.dispatch import endpoint_health, lease, setting_aside
from webhooks.dispatch.endpoint_health import Health
from webhooks.dispatch.flight import Flight
from webhooks.health import outages, pauses
from webhooks.messaging import wakeups
from webhooks.models import Delivery, Outage, Stop, Tally, delivery
from webhooks.reporting.tallies import Tallies
from webhooks.sql import database_errors
from webhooks.sql.halving import halve_on_failure
from webhooks.transport import diagnosis
from webhooks.transport.exchange import Exchange

# How long a delivery waits after a fault of ours, which is seldom over at once.
INTERRUPTION_WAIT = timedelta(seconds=2)
# How long one waits when its endpoint's time on TLS 1.2 is over, unless it is held before then.
NO_TLS_1_3_WAIT = timedelta(minutes=1)

Status, Priority, Reason = Delivery.Status, Delivery.Priority, Delivery.Reason

logger = logging.getLogger(__name__)


class _Answer(NamedTuple):
    flight: Flight
    exchange: Exchange


def record(flights: Sequence[Flight]) -> None:
    """Raises only while the database is unavailable. Recording flights again is harmless."""
    halve_on_failure(flights, _store, _store_reduced)
    blocked = [each for each in flights if not each.exchange and not each.stopped]
    pauses.count_blocked({each.row.endpoint_id for each in blocked})


def succeeded(flight: Flight) -> bool:
    return flight.exchange is not None and flight.exchange.outcome is Outcome.DELIVERED


def unanswered(exchange: Exchange) -> bool:
    """Whether we tried to reach the endpoint and got no status from it."""
    if exchange.outcome is Outcome.INTERRUPTED:
        # With no look-up time, it was given back before we had tried anything.
        return exchange.dns_ms is not None
    return exchange.status_code is None and exchange.outcome is not Outcome.NO_TOKEN


def _store_reduced(flight: Flight, refusal: Exception) -> list[Verdict]:
    # Only an error's type is logged, since its message can quote the URL and the answer.
    kind = type(refusal).__name__
    for detail in (Detail.REDUCED, Detail.NONE):
        try:
            stored = _store([flight], detail)
        except Exception as error:
            if database_errors.is_temporary(error):
                raise
        else:
            message = "An attempt could not be stored (%s), so we stored %s"
            logger.error(message, kind, detail.value, extra=_ids(flight))
            return stored
    message = "A delivery could not be updated (%s). It is sent again within a minute"
    logger.error(message, kind, extra=_ids(flight))
    return []


def _store(flights: Sequence[Flight], detail: Detail = Detail.WHOLE) -> list[Verdict]:
    tallies = Tallies()
    with sql.indexed_transaction(durable=True):
        # Once another dispatcher has taken a delivery over, only a 2xx still counts.
        held = lease.still_held({each.token for each in flights if not succeeded(each)})
        ours = {each.row.id: each for each in flights if succeeded(each) or each.token in held}
        answers = [_Answer(each, each.exchange) for each in ours.values() if each.exchange]
        health = endpoint_health.lock([(a.flight.row.endpoint_id, a.exchange) for a in answers])
        stored = settling.store(_judge_all(answers, health), tallies, detail)
        _put_aside([each for each in ours.values() if not each.exchange])
        keys = [(f.row.endpoint_id, key) for f in ours.values() if (key := f.delivery.order_key)]
        ordering.unblock_next(keys)
        _update_health(stored, health)
        for verdict in stored:
            _tally_latency(ours[verdict.change.id], verdict, tallies)
        tallies.save()
    for verdict in stored:
        _report(ours[verdict.change.id], verdict)
    return stored


def _put_aside(unsent: list[Flight]) -> None:
    if left := [each.row.id for each in unsent if each.delivery.parent_changed]:
        holding.cancel(Delivery.objects.by_ids(left), Reason.PARENT_CHANGED)
    setting_aside.set_aside([each for each in unsent if each.stopped])
    ordering.block([each.row.id for each in unsent if each.delivery.size and not each.stopped])
    if erased := [each.row.id for each in unsent if not each.delivery.size]:
        holding.cancel_erased(Delivery.objects.by_ids(erased))


def _judge_all(answers: list[_Answer], health: dict[sql.Id, Health]) -> list[Verdict]:
    # A row can be held, released or refunded in flight, so a failure goes by the row as it is now.
    waiting = {}
    if failed := [flight.row.id for flight, _ in answers if not succeeded(flight)]:
        rows = Delivery.objects.queued().by_ids(failed).select_for_update(no_key=True)
        waiting = {sql.id_of(row.id): row for row in rows}
    outage = outages.latest() if any(unanswered(exchange) for _, exchange in answers) else None
    began = [row.first_attempt_at for row in waiting.values() if row.first_attempt_at]
    recent_stops = list(Stop.objects.in_force_after(min(began))) if began else []
    verdicts = []
    for flight, exchange in answers:
        id, to, sent = flight.row.id, flight.row.endpoint_id, flight.delivery
        if exchange.outcome is Outcome.DELIVERED:
            change = settling.delivered(id, sent.attempt_count, exchange)
        else:
            change = Change(id, sent.attempt_count, recorded=int(not _our_fault(exchange, outage)))
            if id in waiting and to in health:
                own = [stop for stop in recent_stops if stop.covers(sent.type, sent.merchant_id)]
                _schedule(change, exchange, waiting[id], health[to].status, own, probe=sent.paused)
        verdicts.append(Verdict(change, exchange, to, sent.event_id, bool(sent.paused)))
    return verdicts


def _schedule(
    change: Change,
    failure: Exchange,
    row: Delivery,
    endpoint_status: str,
    its_stops: list[Stop],
    *,
    probe: bool,
) -> None:
    """Fill in when the delivery is due again, or why it never will be."""
    final = failure.status_code in FINAL_STATUSES
    if not change.recorded:
        due_at = failure.finished_at + INTERRUPTION_WAIT
    elif probe and not final:
        # This puts it behind the other waiting deliveries, so that probes take them in turn.
        due_at, change.priority = failure.finished_at, Priority.BACKLOG.value
    elif (failure.outcome, failure.error) == diagnosis.TLS_1_2_IS_OVER:
        # It is about to be held, and must not run out of attempts first.
        due_at, change.priority = failure.finished_at + NO_TLS_1_3_WAIT, Priority.RETRY.value
        wakeups.after_commit(wakeups.CHECK_TLS)
    else:
        change.used_up, change.priority = 1, Priority.RETRY.value
        change.first_attempt_at = failure.started_at
        schedule = retries.Schedule(settings.WEBHOOKS_RETRY_DELAYS, settings.WEBHOOKS_RETRY_JITTER)
        began = row.first_attempt_at or failure.started_at
        next_attempt = schedule.next_attempt(
            failures=row.failures + 1,
            # The time for which it was stopped is no part of its 24 hours.
            first_attempt_at=began + stops.time_in_force(its_stops, began, failure.finished_at),
            failed_at=failure.finished_at,
            status_code=failure.status_code,
            retry_after=failure.retry_after,
        )
        if next_attempt is None:
            change.status, change.settled_at = Status.DEAD.value, failure.finished_at
            change.reason = (Reason.FINAL_STATUS if final else Reason.OUT_OF_ATTEMPTS).value
            return
        due_at = next_attempt
    wanted = delivery.waiting_status(endpoint_status)
    if wanted == Status.CANCELLED:
        change.status, change.settled_at = wanted, failure.finished_at
        change.reason = Reason.ENDPOINT_DELETED.value
    elif Status.HELD in (wanted, row.status):
        change.status = Status.HELD.value
    else:
        change.status, change.due_at = wanted, due_at


def _our_fault(exchange: Exchange, outage: Outage | None) -> bool:
    if exchange.outcome is Outcome.INTERRUPTED:
        return True
    return unanswered(exchange) and bool(outage and outage.covers(exchange.started_at))


def _update_health(stored: list[Verdict], health: dict[sql.Id, Health]) -> None:
    failed = set()
    for verdict in stored:
        if (endpoint := health.get(verdict.endpoint_id)) is None:
            continue
        change, exchange = verdict.change, verdict.exchange
        if unanswered(exchange):
            endpoint.note_silence(exchange)
        elif change.recorded:
            endpoint.note_answer()
        if exchange.outcome is Outcome.DELIVERED:
            endpoint.note_success(exchange.finished_at)
        elif change.recorded:
            died = change.status == Status.DEAD and change.settled_at is not None
            endpoint.note_failure(exchange, dead=died)
            if not verdict.probe:
                failed.add(UUID(verdict.endpoint_id))
    endpoint_health.save(health)
    if failed:
        pauses.pause_if_due(failed)


def _tally_latency(flight: Flight, verdict: Verdict, tallies: Tallies) -> None:
    sent, exchange = flight.delivery, verdict.exchange
    # Time spent in an endpoint's pause, or in a stop, says nothing about how prompt we are.
    kept_waiting = flight.waited_in_pause or flight.row.priority in stops.PRIORITIES
    if sent.trigger != "publish" or kept_waiting or not verdict.change.recorded:
        return
    if sent.attempt_count == 0:
        waited = exchange.started_at - sent.created_at
        tallies.add_latency(Tally.Metric.FIRST_ATTEMPT_LATENCY, waited.total_seconds())
    if exchange.outcome is Outcome.DELIVERED:
        waited = exchange.finished_at - sent.created_at
        tallies.add_latency(Tally.Metric.DELIVERY_LATENCY, waited.total_seconds())


def _report(flight: Flight, verdict: Verdict) -> None:
    exchange, status = verdict.exchange, verdict.change.status
    level = {"DELIVERED": logging.DEBUG, "DEAD": logging.WARNING}.get(status or "", logging.INFO)
    if logger.isEnabledFor(level):
        # An endpoint's error can quote a redirect's URL, query and all. Ours cannot.
        ours = exchange.outcome is Outcome.INTERRUPTED
        how = exchange.error if ours else exchange.status_code or exchange.outcome
        logger.log(level, "Attempt ended (%s); the delivery is %s", how, status, extra=_ids(flight))
    if verdict.change.recorded and settings.WEBHOOKS_TRACING:
        from webhooks.dispatch import attempt_spans  # noqa: PLC0415 - loaded only if it is on

        attempt_spans.add(flight, exchange, status)


def _ids(flight: Flight) -> dict[str, object]:
    return {
        "event_id": flight.delivery.event_id,
        "delivery_id": UUID(flight.row.id),
        "endpoint_id": UUID(flight.row.endpoint_id),
    }
