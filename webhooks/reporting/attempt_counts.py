"""Keeping the roll-ups behind an endpoint's statistics in step with its attempts."""

from bisect import bisect_left
from collections.abc import Sequence
from datetime import datetime
from typing import Protocol
from uuid import UUID

import msgspec

from webhooks import sql
from webhooks.models import Attempt, AttemptCount
from webhooks.models.attempt_count import DURATION_BOUNDS_MS, period_of


class Countable(Protocol):
    @property
    def outcome(self) -> str: ...
    @property
    def started_at(self) -> datetime: ...
    @property
    def finished_at(self) -> datetime: ...


class _Row(msgspec.Struct):
    endpoint_id: sql.Id | UUID
    period: datetime
    outcome: str
    within_ms: int
    finished_at: datetime


def add(attempts: Sequence[tuple[sql.Id | UUID, Countable]]) -> None:
    """Each comes with its endpoint."""
    sql.execute("reporting/count_attempts", [_row(*each) for each in attempts], each=1)


def remove(attempts: Sequence[Attempt]) -> None:
    rows = [_row(attempt.endpoint_id, attempt) for attempt in attempts]
    sql.execute("reporting/count_attempts", rows, each=-1)
    AttemptCount.objects.filter(
        endpoint__in={row.endpoint_id for row in rows},
        period__in={row.period for row in rows},
        count__lte=0,
    ).delete()


def _row(endpoint_id: sql.Id | UUID, attempt: Countable) -> _Row:
    milliseconds = (attempt.finished_at - attempt.started_at).total_seconds() * 1000
    bucket = bisect_left(DURATION_BOUNDS_MS, milliseconds, hi=len(DURATION_BOUNDS_MS) - 1)
    at = attempt.finished_at
    return _Row(endpoint_id, period_of(at), attempt.outcome, DURATION_BOUNDS_MS[bucket], at)
