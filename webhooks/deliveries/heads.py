"""What is at the head of each endpoint's queues. It has one queue for each priority."""

from collections.abc import Collection
from datetime import date, datetime

import msgspec

from webhooks import sql
from webhooks.contract import shards


class Queued(msgspec.Struct):
    """A pending delivery's place in its endpoint's queues."""

    id: sql.Id
    endpoint_id: sql.Id
    priority: int
    due_at: datetime
    day: date
    stamp: int | None

    @property
    def place(self) -> tuple[datetime, sql.Id]:
        return self.due_at, self.id


def read(in_shards: Collection[int] = range(shards.SHARDS)) -> list[Queued]:
    return sql.fetch_by_index("deliveries/queue_heads", Queued, prefixes=shards.prefixes(in_shards))
