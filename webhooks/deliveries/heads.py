"""What is at the head of each endpoint's queues."""

from datetime import datetime

import msgspec

from webhooks import sql


class Head(msgspec.Struct):
    endpoint_id: sql.Id
    priority: int
    # Of its earliest delivery that is not in flight. If all are, when the first claim runs out.
    due_at: datetime


def read(now: datetime) -> list[Head]:
    return sql.fetch("deliveries/queue_heads", Head, now=now)
