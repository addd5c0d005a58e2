"""Choosing the one delivery that finds out whether a paused or silent endpoint is back."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

import msgspec

from webhooks import sql
from webhooks.contract import pacing
from webhooks.models import Delivery, EndpointState

Priority = Delivery.Priority


class Probe(NamedTuple):
    priority: int
    due_at: datetime
    id: sql.Id | None


class _Queue(msgspec.Struct):
    endpoint_id: sql.Id
    priority: int


class _Candidates(_Queue):
    newest_untried_id: sql.Id | None
    newest_untried: datetime | None
    oldest_id: sql.Id | None
    oldest: datetime | None


def choose(endpoint_ids: Collection[sql.Id], now: datetime) -> dict[sql.Id, Probe]:
    """Each endpoint's newest delivery that has not been tried, or else its oldest."""
    priorities = (Priority.NEW.value, Priority.RETRY.value, Priority.BACKLOG.value)
    queues = [_Queue(id, priority) for id in endpoint_ids for priority in priorities]
    rows = sql.fetch("dispatch/probe_candidates", _Candidates, queues, now=now)
    oldest = [(r.endpoint_id, Probe(r.priority, r.oldest, r.oldest_id)) for r in rows if r.oldest]
    untried = [
        (row.endpoint_id, Probe(row.priority, row.newest_untried, row.newest_untried_id))
        for row in rows
        if row.newest_untried
    ]
    # Of the candidates for one endpoint, the last in this order wins.
    return dict(sorted(oldest, key=_due_at, reverse=True) + sorted(untried, key=_due_at))


def _due_at(candidate: tuple[sql.Id, Probe]) -> datetime:
    return candidate[1].due_at


def wait_for_next(endpoint_ids: Collection[sql.Id], now: datetime) -> None:
    """A state that is locked is having an answer recorded, which this must not wait for."""
    states = EndpointState.objects.filter(endpoint__in=list(map(UUID, endpoint_ids)))
    free = states.select_for_update(no_key=True, skip_locked=True).values("pk")
    states.filter(pk__in=free).update(next_send_at=pacing.next_probe(now.timestamp()))
