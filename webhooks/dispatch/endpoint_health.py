"""How each answer changes what dispatchers share about its endpoint."""

from collections.abc import Collection
from datetime import datetime

import msgspec

from webhooks import sql
from webhooks.contract import pacing, retries
from webhooks.contract.outcomes import Outcome
from webhooks.transport.exchange import Exchange


class Health(msgspec.Struct):
    """An endpoint's status, and the columns of its `EndpointState` that answers change."""

    endpoint_id: sql.Id
    status: str
    next_send_at: float
    failing_since: datetime | None
    paused_since: datetime | None
    resumed_at: datetime | None
    unanswered_since: datetime | None
    last_unanswered_at: datetime | None
    last_dead_at: datetime | None
    unannounced_deaths: int

    def note_answer(self) -> None:
        self.unanswered_since = None

    def note_silence(self, exchange: Exchange) -> None:
        self.unanswered_since = self.unanswered_since or exchange.finished_at
        self.last_unanswered_at = exchange.finished_at

    def note_success(self, at: datetime) -> None:
        # A success that is recorded late does not forgive failures that began after it.
        if self.failing_since and self.failing_since <= at:
            self.failing_since = None
            if self.paused_since:
                self.paused_since, self.resumed_at, self.next_send_at = None, at, 0

    def note_failure(self, exchange: Exchange, *, dead: bool) -> None:
        at = exchange.finished_at
        self.failing_since = self.failing_since or at
        if dead:
            self.last_dead_at = at
            self.unannounced_deaths += 1
        if wait := retries.backoff_seconds(exchange.status_code, exchange.retry_after):
            self.next_send_at = max(self.next_send_at, pacing.paused_until(at.timestamp() + wait))


class _Touched(msgspec.Struct):
    id: sql.Id
    changed: bool


def lock(answers: Collection[tuple[sql.Id, Exchange]]) -> dict[sql.Id, Health]:
    """Lock the endpoints that these answers change. A success changes only one that is failing."""
    failed = {id for id, exchange in answers if exchange.outcome is not Outcome.DELIVERED}
    touched = [_Touched(id, id in failed) for id in {id for id, _ in answers}]
    rows = sql.fetch("dispatch/lock_health", Health, touched)
    return {row.endpoint_id: row for row in rows}


def save(health: dict[sql.Id, Health]) -> None:
    sql.execute("dispatch/save_health", list(health.values()))
