"""Taking the deliveries that the scheduler has chosen off the queue.

A claim is a token and a time at which it runs out, so one that is never recorded comes due again
by itself.
"""

import sys
from collections import Counter, defaultdict
from datetime import date, datetime, timedelta

import msgspec

from webhooks import sql
from webhooks.contract.outcomes import CLAIM_SECONDS
from webhooks.deliveries import holding, ordering
from webhooks.dispatch import probes
from webhooks.dispatch.discovery import Discovery
from webhooks.dispatch.flow_control import Flow
from webhooks.dispatch.scheduler import NEW_FOR, Line, Plan
from webhooks.dispatch.slots import SLOT_BYTES, Charge, Usage, slots_for
from webhooks.models import Delivery, compression

_TICK = timedelta(microseconds=1)
_OLDER = {line.priority: line for line in (Line.RETRY, Line.BACKLOG, Line.OVERDUE)}


class Claim(msgspec.Struct):
    id: sql.Id
    endpoint_id: sql.Id
    priority: int
    due_at: datetime
    trigger: str
    created_at: datetime
    attempt_count: int
    failures: int
    first_attempt_at: datetime | None
    order_key: str | None
    event_id: str
    day: date
    version: int
    line: Line = Line.NEW
    type: str = ""
    size: int = 0
    body: bytes | None = None
    traceparent: str | None = None
    # The one request that is sent to find out whether a paused or silent endpoint is back.
    probe: bool = False
    paused: bool = False
    waited_in_pause: bool = False

    def charge(self, flow: Flow) -> Charge:
        new = self.line is Line.NEW
        return Charge(flow.limits.merchant_id, flow.host, slots_for(self.size), new, flow.slow)


class Claimed(msgspec.Struct):
    claims: list[Claim]
    # The endpoints at which a delivery turned out to wait for an earlier event.
    blocked_at: set[sql.Id]


class _Allowance(msgspec.Struct):
    endpoint_id: sql.Id
    priority: int
    allowance: int
    since: datetime
    until: datetime
    probe_id: sql.Id | None = None


class _Wanted(msgspec.Struct):
    place: int
    event_id: sql.Id
    version: int


class _Body(msgspec.Struct):
    place: int
    type: str
    size: int
    stored: bytes | None
    traceparent: str | None


def claim(plan: Plan, token: int, now: datetime, discovery: Discovery, usage: Usage) -> Claimed:
    """Call it in a transaction. The claims come in the order in which to send them."""
    flows, new_since = discovery.flows, now - NEW_FOR
    probing = {id for id, _ in plan if flows[id].limits.probing}
    chosen = probes.choose(probing, now)
    usual = {key: count for key, count in plan.items() if key[0] not in probing}
    allowances = [
        _Allowance(id, p.priority, 1, p.due_at, p.due_at, p.id) for id, p in chosen.items()
    ]
    for (id, line), count in usual.items():
        since = discovery.lines[line][flows[id].limits.merchant_id][id].since
        if line is Line.NEW:
            since = new_since
        until = new_since - _TICK if line is Line.OVERDUE else now
        allowances.append(_Allowance(id, line.priority, count, since, until))
    claims = sql.fetch(
        "dispatch/claim",
        Claim,
        allowances,
        now=now,
        token=token,
        expires_at=now + timedelta(seconds=CLAIM_SECONDS),
        largest=max((row.allowance for row in allowances), default=0),
    )
    for each in claims:
        _describe(each, flows[each.endpoint_id], new_since)
    claims.sort(key=lambda each: (each.line is not Line.NEW, each.created_at))
    found = Counter((each.endpoint_id, each.line) for each in claims)
    claims, blocked_at = _those_in_turn(claims, flows)
    _load_bodies(claims, below=SLOT_BYTES)
    # A replay can be committed just after its event was erased.
    if erased := {each.id for each in claims if each.type and not each.size}:
        holding.cancel_erased(Delivery.objects.filter(id__in=erased))
        claims = [each for each in claims if each.id not in erased]
    if any(each.size >= SLOT_BYTES for each in claims):
        claims, given_back = _those_that_fit(claims, flows, usage)
        _load_bodies([each for each in claims if each.body is None], below=sys.maxsize)
    else:
        given_back = Counter()

    if probed := {each.endpoint_id for each in claims if each.probe}:
        probes.wait_for_next(probed, now)
    for id in probing:
        discovery.reread(id)
        if id not in chosen:
            discovery.leave(flows[id], *Line)
    for key, count in usual.items():
        emptied = found[key] < count and not given_back[key]
        discovery.served(flows[key[0]], key[1], found[key] - given_back[key], now, emptied=emptied)
    return Claimed(claims, blocked_at)


def _describe(claim: Claim, flow: Flow, new_since: datetime) -> None:
    limits = flow.limits
    if claim.priority != Line.NEW.priority or claim.due_at < new_since:
        claim.line = _OLDER[claim.priority]
    claim.probe, claim.paused = limits.probing, bool(limits.paused)
    claim.waited_in_pause = claim.paused or (
        limits.resumed_at is not None and claim.created_at < limits.resumed_at
    )


def _those_in_turn(
    claims: list[Claim], flows: dict[sql.Id, Flow]
) -> tuple[list[Claim], set[sql.Id]]:
    """Block those that have to wait for an earlier event. Also returns their endpoints."""
    keys = {
        each.id: (each.endpoint_id, each.order_key)
        for each in claims
        if each.order_key and flows[each.endpoint_id].limits.ordered
    }
    if not (early := keys.keys() - ordering.first_in_line(keys.values())):
        return claims, set()
    ordering.block(early)
    return [each for each in claims if each.id not in early], {keys[id][0] for id in early}


def _those_that_fit(
    claims: list[Claim], flows: dict[sql.Id, Flow], usage: Usage
) -> tuple[list[Claim], Counter[tuple[sql.Id, Line]]]:
    """The plan went by the size of each endpoint's last body. Undo the claims that overran."""
    kept, undone, usage = [], [], usage.copy()
    for each in claims:
        charge = each.charge(flow := flows[each.endpoint_id])
        flow.slots_each = charge.slots
        if usage.allows(charge):
            usage.add(charge)
            kept.append(each)
        else:
            undone.append(each)
    pending = Delivery.objects.queued().filter(id__in=[each.id for each in undone])
    pending.update(claim=None, claimed_until=None)
    return kept, Counter((each.endpoint_id, each.line) for each in undone)


def _load_bodies(claims: list[Claim], *, below: int) -> None:
    """Give each its type and size, and its body if that is smaller than `below`."""
    by_day = defaultdict(list)
    for place, each in enumerate(claims):
        by_day[each.day].append(_Wanted(place, sql.Id(each.event_id), each.version))
    rows = [
        row
        for day, wanted in by_day.items()
        for row in sql.fetch("dispatch/bodies", _Body, wanted, day=day, below=below)
    ]
    bodies = iter(compression.decompress_all([row.stored for row in rows if row.stored]))
    for row in rows:
        each = claims[row.place]
        each.type, each.size, each.body = row.type, row.size, row.stored and next(bodies)
        each.traceparent = row.traceparent
