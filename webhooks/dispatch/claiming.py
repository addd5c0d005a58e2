"""Taking deliveries off the queue, within each endpoint's limits.

A claim is a token and a time at which it runs out, so one that is never recorded comes due again
by itself. The endpoint's status is checked here, which is what stops sending at once.
"""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import msgspec

from webhooks import sql
from webhooks.contract import pacing
from webhooks.dispatch.agenda import Agenda, Want
from webhooks.dispatch.slots import Hold, Slots
from webhooks.models import Endpoint
from webhooks.models.delivery import FRESH

# Room for a wait to start, the 5 s attempt and a slow recording. A crash costs this much delay.
CLAIM_SECONDS = 30
# New events go first, but not so strictly that a busy endpoint's retries never get a turn.
OLDEST_FIRST_EVERY = 4


class Claim(msgspec.Struct):
    id: sql.Id
    endpoint_id: sql.Id
    trigger: str
    created_at: datetime
    attempt_count: int
    failures: int
    first_attempt_at: datetime | None
    event_id: str
    type: str
    version: int
    body: str


class Batch(NamedTuple):
    token: int
    claims: list[Claim]
    revisions: dict[sql.Id, int]
    catalogue_revision: int | None
    # Whether some endpoint took half or more of what its rate limit allows at once.
    paced: bool


class _Id(msgspec.Struct):
    id: sql.Id


class _Limits(msgspec.Struct):
    id: sql.Id
    merchant_id: str
    status: str
    revision: int
    rate_limit: int
    next_slot: float
    catalogue_revision: int | None


class _Allowance(msgspec.Struct):
    endpoint_id: sql.Id
    allowance: int
    floor: datetime
    fresh_since: datetime


class _Spent(msgspec.Struct):
    endpoint_id: sql.Id
    next_slot: float


def claim(wants: dict[sql.Id, Want], agenda: Agenda, slots: Slots) -> Batch:
    token = random.getrandbits(62)
    # Not durable: if the database crashes, what is in flight is sent twice in any case.
    with sql.brief_transaction(durable=False):
        limits = {row.id: row for row in sql.fetch("lock_limits", _Limits, list(map(_Id, wants)))}
        now = datetime.now(UTC)
        allowances = _allow(wants, limits, agenda, slots, now)
        claims = sql.fetch(
            "claim",
            Claim,
            allowances,
            now=now,
            token=token,
            expires_at=now + timedelta(seconds=CLAIM_SECONDS),
            largest=max((row.allowance for row in allowances), default=0),
        )
        counts = Counter(claim.endpoint_id for claim in claims)
        clock = now.timestamp()
        spent = [
            _Spent(id, pacing.after(limits[id].next_slot, limits[id].rate_limit, clock, count))
            for id, count in counts.items()
        ]
        # Most slots have passed while we held the lock, and then make no difference to anyone.
        passed = datetime.now(UTC).timestamp()
        sql.execute("spend_slots", [row for row in spent if row.next_slot > passed])
    for row in allowances:
        count = counts[row.endpoint_id]
        agenda.claimed(row.endpoint_id, count, emptied=count < row.allowance)
    claims.sort(key=lambda claim: claim.created_at)
    catalogue_revision = next((row.catalogue_revision for row in limits.values()), None)
    revisions = {id: limits[id].revision for id in counts}
    paced = any(row.next_slot >= clock + pacing.BURST_SECONDS / 2 for row in spent)
    return Batch(token, claims, revisions, catalogue_revision, paced)


def _allow(
    wants: dict[sql.Id, Want],
    limits: dict[sql.Id, _Limits],
    agenda: Agenda,
    slots: Slots,
    now: datetime,
) -> list[_Allowance]:
    allowances: list[_Allowance] = []
    reserved: list[Hold] = []
    clock, fresh_since = now.timestamp(), now - FRESH
    for id, want in wants.items():
        if (endpoint := limits.get(id)) is None:
            continue
        if endpoint.status != Endpoint.Status.ACTIVE:
            agenda.claimed(id, 0, emptied=True)
            continue
        paced = pacing.available(endpoint.next_slot, endpoint.rate_limit, clock)
        if not paced:
            agenda.rest(id, datetime.fromtimestamp(pacing.opens_at(endpoint.next_slot), UTC))
            continue
        lane = slots.lane(id)
        lane.merchant_id = endpoint.merchant_id
        fresh = min(want.fresh, slots.room(lane, backlog=False))
        both = min(want.fresh + want.backlog, slots.room(lane, backlog=True))
        if allowance := min(max(fresh, both), paced):
            reserved.append(slots.reserve(lane, allowance))
            lane.turns += 1
            oldest_first = lane.turns % OLDEST_FIRST_EVERY == 0
            allowances.append(
                _Allowance(id, allowance, want.floor, now if oldest_first else fresh_since)
            )
    for hold in reserved:
        slots.release(hold)
    return allowances
