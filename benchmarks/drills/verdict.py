"""The promises, held against the evidence."""

import json
import math
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from benchmarks.drills.catalogue import RESUME_SECONDS, Drill
from benchmarks.drills.evidence import Evidence
from benchmarks.drills.load import Offer
from benchmarks.drills.receiver import Arrival

PUBLISH_SECONDS = 2
NOTICE_SECONDS = 15
# Warnings and errors of one process in a whole drill.
MOST_LOG_LINES = 12
# In an upgrade, the longest that a call may wait for its answer, or a task for its commit.
UPGRADE_WAIT_SECONDS = 5
# In an upgrade, the longest that nothing may be sent.
UPGRADE_PAUSE_SECONDS = 60


@dataclass(frozen=True)
class UpgradeFigures:
    """The longest of each over the whole drill, in seconds."""

    call: float
    task: float
    pause: float
    side_by_side: float  # for which the old and the new web both took calls


@dataclass(frozen=True)
class Verdict:
    drill: str
    outage_seconds: float
    accepted: int
    lost: int
    enqueued_never_accepted: int
    in_flight: int
    duplicates: int
    # From the return of the process or server until a new event has arrived by each route,
    resumed_seconds: float | None
    # and until everything offered before then has arrived, repeats included.
    caught_up_seconds: float
    failed_attempts: int
    answers_during_outage: dict[str, int]
    slowest_answer_seconds: float
    upgrade: UpgradeFigures | None
    broken: list[str]


def resumed_after(moment: float, ledger: list[Offer], arrivals: list[Arrival]) -> float | None:
    """Seconds from `moment` until an event offered after it has arrived, by the slowest route."""
    routes = {
        payment_id: offer.route
        for offer in ledger
        if offer.began > moment
        for payment_id in offer.payment_ids
    }
    first = {routes[a.payment_id]: a.at for a in reversed(arrivals) if a.payment_id in routes}
    complete = first and first.keys() == {offer.route for offer in ledger}
    return max(first.values()) - moment if complete else None


def _level(line: str) -> str | None:
    try:
        return json.loads(line)["level"]
    except (ValueError, TypeError):
        return None


def _upgrade_figures(seen: Evidence) -> UpgradeFigures:
    calls = [offer for offer in seen.ledger if offer.route == "api"]
    old = [call.began for call in calls if call.web == calls[0].web]
    new = [call.began for call in calls if call.web != calls[0].web]
    task_waits = (
        seen.committed_at.get(payment_id, math.inf) - offer.due
        for offer in seen.ledger
        if offer.route == "task"
        for payment_id in offer.payment_ids
    )
    return UpgradeFigures(
        call=round(max(call.ended - call.due for call in calls), 2),
        task=round(max(task_waits), 2),
        pause=round(max(b.at - a.at for a, b in pairwise(seen.arrivals)), 1),
        side_by_side=round(max(old) - min(new), 1),
    )


def _upgrade_promises(figures: UpgradeFigures, levels: list[list[str | None]]) -> dict[str, bool]:
    return {
        f"no call or task waits over {UPGRADE_WAIT_SECONDS} s": (
            max(figures.call, figures.task) <= UPGRADE_WAIT_SECONDS
        ),
        f"sending pauses for under {UPGRADE_PAUSE_SECONDS} s": (
            figures.pause < UPGRADE_PAUSE_SECONDS
        ),
        "the old and the new web take calls side by side": figures.side_by_side > 0,
        "no process of either release logs an error": not any(
            {"ERROR", "CRITICAL"} & set(each) for each in levels
        ),
    }


def judge(drill: Drill, seen: Evidence) -> Verdict:
    ledger, arrivals = seen.ledger, seen.arrivals
    copies = Counter(arrival.event_id for arrival in arrivals)
    last_arrival = {arrival.event_id: arrival.at for arrival in arrivals}
    event_of = {arrival.payment_id: arrival.event_id for arrival in arrivals}

    # A 202 is a promise, and so is a committed row, which is all that a task leaves.
    kept_from = seen.struck_at if drill.loses_commits else 0
    accepted = seen.stored.union(*(o.accepted_ids for o in ledger if o.began > kept_from))
    lost = accepted - copies.keys()
    dropped = [
        offer
        for offer in ledger
        if offer.enqueued
        for payment_id in offer.payment_ids
        if payment_id not in event_of
    ]
    excused_until = seen.restored_at if drill.loses_enqueued else 0

    in_flight = {
        event_of[payment_id]
        for offer in ledger
        if offer.began < seen.struck_at
        for payment_id in offer.payment_ids
        if payment_id in event_of
    } - seen.delivered_before

    resumed = resumed_after(seen.restored_at, ledger, arrivals)
    waiting = (
        event_of[payment_id]
        for offer in ledger
        if offer.ended < seen.restored_at
        for payment_id in offer.payment_ids
        if payment_id in event_of
    )
    caught_up = max((last_arrival[i] - seen.restored_at for i in waiting), default=0)

    calls = [offer for offer in ledger if offer.route == "api"]
    during = [call for call in calls if seen.struck_at < call.began < seen.restoring_at]
    # A call that overlaps the return may get either answer.
    answers = Counter(call.status for call in during if call.ended < seen.restoring_at)
    slowest = max((call.ended - call.began for call in during), default=0)
    offered_during = {
        payment_id
        for offer in ledger
        if offer.began > seen.struck_at
        for payment_id in offer.payment_ids
    }
    sent_during = any(a.payment_id in offered_during and a.at < seen.restoring_at for a in arrivals)

    levels = [list(map(_level, log.splitlines())) for log in seen.logs.values()]

    promises = {
        "the fault strikes with requests in flight": bool(in_flight),
        "no accepted event is lost": not lost,
        "every accepted event is recorded as delivered": accepted <= seen.delivered,
        "a task, record or row that its broker or outbox kept is accepted": all(
            o.began < excused_until for o in dropped
        ),
        "a payment becomes one event": len(event_of) == len(copies),
        f"sending resumes within {drill.resume_seconds} s": (
            resumed is not None and resumed <= drill.resume_seconds
        ),
        f"what waited has arrived within {RESUME_SECONDS} s": caught_up <= RESUME_SECONDS,
        "sending goes on during the outage": sent_during or not drill.sending_goes_on,
        "only what was in flight is repeated, and only once": all(
            count <= 1 + (event_id in in_flight) for event_id, count in copies.items()
        ),
        "nothing is repeated unless a dispatcher or the database fails": (
            drill.may_repeat or len(arrivals) == len(copies)
        ),
        "every body and first success has its key": not seen.rows_without_a_key,
        "no endpoint is blamed": not seen.failed_attempts and not seen.inactive_endpoints,
        "no other process needs a restart": not seen.stopped_processes,
        f"publishing answers {drill.publishing or 'nothing'} during the outage": (
            answers.keys() == {drill.publishing}
        ),
        "publishing gives no other answer at any time": (
            {call.status for call in calls} <= {202, drill.publishing}
        ),
        f"publishing answers within {PUBLISH_SECONDS} s while Redis is away": (
            slowest <= PUBLISH_SECONDS or not drill.redis_away
        ),
        f"/readyz and publishing tell of the database within {NOTICE_SECONDS} s": (
            seen.readiness is None
            or (
                seen.readiness[0] == (503 if drill.publishing == 503 else 200)
                and max(seen.readiness[1], slowest) <= NOTICE_SECONDS
            )
        ),
        "no dispatcher's audit finds work that was not announced": not any(
            "The audit found" in log for log in seen.logs.values()
        ),
        "every log line is JSON": not any(None in each for each in levels),
        "no process logs a burst": all(
            len(each) - each.count("INFO") <= MOST_LOG_LINES for each in levels
        ),
    }
    upgrade = _upgrade_figures(seen) if drill.is_upgrade else None
    if upgrade:
        promises |= _upgrade_promises(upgrade, levels)
    return Verdict(
        drill=drill.name,
        outage_seconds=round(seen.restored_at - seen.struck_at, 1),
        accepted=len(accepted),
        lost=len(lost),
        enqueued_never_accepted=len(dropped),
        in_flight=len(in_flight),
        duplicates=len(arrivals) - len(copies),
        resumed_seconds=None if resumed is None else round(resumed, 1),
        caught_up_seconds=round(max(caught_up, 0), 1),
        failed_attempts=seen.failed_attempts,
        answers_during_outage={str(status or "none"): n for status, n in answers.items()},
        slowest_answer_seconds=round(slowest, 2),
        upgrade=upgrade,
        broken=[promise for promise, kept in promises.items() if not kept],
    )
