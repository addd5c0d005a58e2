"""Reading what waits in endpoints' own queues."""

from collections import Counter
from collections.abc import Collection, Mapping
from datetime import UTC, datetime

import msgspec

from webhooks import sql
from webhooks.deliveries.heads import Queued
from webhooks.dispatch.flow_control import Flow
from webhooks.models import Delivery


class _Wanted(msgspec.Struct):
    """This many deliveries from one queue, starting at a place in it."""

    endpoint_id: sql.Id
    priority: int
    due_at: datetime
    id: sql.Id
    count: int


class _Queue(msgspec.Struct):
    endpoint_id: sql.Id
    priority: int


class _Candidates(msgspec.Struct):
    newest_untried: sql.Id | None
    oldest: sql.Id | None


def take(chosen: Mapping[Flow, int], now: float) -> list[Queued]:
    """Read so many deliveries for each endpoint, and move its mark past them."""
    flows = {flow.limits.id: flow for flow in chosen if not flow.limits.probing}
    wanted = []
    for id, flow in flows.items():
        priority = flow.next_priority(now)
        # The one more says where the mark goes.
        wanted.append(_Wanted(id, priority, *flow.marks.pop(priority), chosen[flow] + 1))
    taken, counts = [], Counter[sql.Id]()
    for row in sql.fetch_by_index("dispatch/from_marks", Queued, wanted):
        counts[row.endpoint_id] += 1
        if counts[row.endpoint_id] <= chosen[flow := flows[row.endpoint_id]]:
            taken.append(row)
        else:
            flow.marks[row.priority] = row.place
    probing = [flow for flow in chosen if flow.limits.probing]
    return taken + _probes(probing, datetime.fromtimestamp(now, UTC))


def by_ids(ids: Collection[sql.Id]) -> list[Queued]:
    """Those of these deliveries that are still in a queue."""
    if not ids:
        return []
    with sql.indexed_read():
        found = Delivery.objects.queued().by_ids(ids).values_list(*Queued.__struct_fields__)
        rows = [Queued(sql.id_of(id), sql.id_of(to), *rest) for id, to, *rest in found]
    return [row for row in rows if row.due_at]


def _probes(flows: Collection[Flow], now: datetime) -> list[Queued]:
    """Each endpoint's newest delivery that has not been tried, or else its oldest.

    After one that was stopped it is the oldest, or a stream of such would take every turn.
    """
    if not flows:
        return []
    usual = set(Delivery.Priority.values) - {Delivery.Priority.BLOCKED.value}
    queues = [_Queue(f.limits.id, priority) for f in flows for priority in usual.union(f.marks)]
    candidates = sql.fetch_by_index("dispatch/probe_candidates", _Candidates, queues, now=now)
    untried = {each.newest_untried for each in candidates}
    ids = {id for each in candidates for id in (each.newest_untried, each.oldest) if id}
    rows = sorted(by_ids(ids), key=lambda row: row.place)
    oldest = {row.endpoint_id: row for row in reversed(rows)}
    newest = {row.endpoint_id: row for row in rows if row.id in untried}
    for flow in flows:
        if flow.probe_was_stopped:
            newest.pop(flow.limits.id, None)
    return list((oldest | newest).values())
