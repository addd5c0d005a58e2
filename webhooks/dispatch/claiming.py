"""Taking deliveries off the queue, within each endpoint's limits.

A claim is a token and a time at which it runs out, so one that is never recorded comes due again
by itself. The endpoint's status is checked here, which is what stops sending at once.
"""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from uuid import UUID

import msgspec

from webhooks import sql
from webhooks.contract import pacing
from webhooks.contract.outcomes import CLAIM_SECONDS
from webhooks.dispatch.agenda import Agenda, Want
from webhooks.dispatch.slots import SLOT_BYTES, Hold, Slots
from webhooks.models import Delivery, Endpoint, Event, EventBody
from webhooks.models.delivery import FRESH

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
    size: int
    # The claim's statement leaves out large bodies, until their sizes have been counted.
    body: str | None
    # The one request that is sent to find out whether a paused or silent endpoint is back.
    probe: bool = False
    paused: bool = False
    waited_in_pause: bool = False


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
    paused: bool
    resumed_at: datetime | None
    silent_in_outage: bool

    @property
    def probing(self) -> bool:
        return bool(self.paused or self.silent_in_outage)

    def next_slot_after(self, now: float, requests: int) -> float:
        if self.probing:
            return pacing.next_probe(now)
        return pacing.after(self.next_slot, self.rate_limit, now, requests)


class _Allowance(msgspec.Struct):
    endpoint_id: sql.Id
    allowance: int
    floor: datetime
    fresh_since: datetime
    probe: bool


class _Spent(msgspec.Struct):
    endpoint_id: sql.Id
    next_slot: float


def claim(wants: dict[sql.Id, Want], agenda: Agenda, slots: Slots) -> Batch:
    token = random.getrandbits(62)
    # Not durable: if the database crashes, what is in flight is sent twice in any case.
    with sql.indexed_transaction(durable=False):
        limits = {
            row.id: row for row in sql.fetch("dispatch/lock_limits", _Limits, list(map(_Id, wants)))
        }
        now = datetime.now(UTC)
        allowances = _allow(wants, limits, agenda, slots, now)
        claims = sql.fetch(
            "dispatch/claim",
            Claim,
            allowances,
            now=now,
            token=token,
            expires_at=now + timedelta(seconds=CLAIM_SECONDS),
            largest=max((row.allowance for row in allowances), default=0),
            small=SLOT_BYTES,
        )
        found = Counter(claim.endpoint_id for claim in claims)
        claims.sort(key=lambda claim: claim.created_at)
        if any(claim.body is None for claim in claims):
            claims = _keep_those_that_fit(claims, slots, now)
            _load_bodies([claim for claim in claims if claim.body is None])
        counts = Counter(claim.endpoint_id for claim in claims)
        clock = now.timestamp()
        spent = [_Spent(id, limits[id].next_slot_after(clock, n)) for id, n in counts.items()]
        # Most slots have passed while we held the lock, and then make no difference to anyone.
        passed = datetime.now(UTC).timestamp()
        sql.execute("dispatch/spend_slots", [row for row in spent if row.next_slot > passed])
    for row in allowances:
        emptied = counts[row.endpoint_id] == found[row.endpoint_id] < row.allowance
        agenda.claimed(row.endpoint_id, counts[row.endpoint_id], emptied=emptied)
    for claim in claims:
        _note_pause(claim, limits[claim.endpoint_id])
    catalogue_revision = next((row.catalogue_revision for row in limits.values()), None)
    revisions = {id: limits[id].revision for id in counts}
    near_limit = clock + pacing.BURST_SECONDS / 2
    paced = any(r.next_slot >= near_limit and not limits[r.endpoint_id].probing for r in spent)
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
        if allowance := min(max(fresh, both), 1 if endpoint.probing else paced):
            reserved.append(slots.reserve(lane, allowance))
            lane.turns += 1
            oldest_first = endpoint.probing or lane.turns % OLDEST_FIRST_EVERY == 0
            since = now if oldest_first else fresh_since
            allowances.append(_Allowance(id, allowance, want.floor, since, endpoint.probing))
    for hold in reserved:
        slots.release(hold)
    return allowances


def _keep_those_that_fit(claims: list[Claim], slots: Slots, now: datetime) -> list[Claim]:
    """Allowances go by the size of each endpoint's last body. Undo the claims that overran."""
    kept, undone, reserved = [], [], []
    for claim in claims:
        lane = slots.lane(claim.endpoint_id)
        lane.note_size(claim.size)
        if slots.unused(lane, backlog=claim.created_at < now - FRESH) > 0:
            reserved.append(slots.reserve(lane, 1))
            kept.append(claim)
        else:
            undone.append(claim.id)
    for hold in reserved:
        slots.release(hold)
    Delivery.objects.filter(id__in=undone).update(claim=None, claimed_until=None)
    return kept


def _load_bodies(claims: list[Claim]) -> None:
    ids = {UUID(claim.event_id) for claim in claims}
    versions = {claim.version for claim in claims}
    rows = [
        *Event.objects.filter(id__in=ids, version__in=versions).values_list(
            "id", "version", "body"
        ),
        *EventBody.objects.filter(event__in=ids, version__in=versions).values_list(
            "event", "version", "body"
        ),
    ]
    bodies = {(id, version): bytes(body).decode() for id, version, body in rows}
    for claim in claims:
        claim.body = bodies[UUID(claim.event_id), claim.version]


def _note_pause(claim: Claim, endpoint: _Limits) -> None:
    claim.probe, claim.paused = endpoint.probing, bool(endpoint.paused)
    claim.waited_in_pause = claim.paused or (
        endpoint.resumed_at is not None and claim.created_at < endpoint.resumed_at
    )
