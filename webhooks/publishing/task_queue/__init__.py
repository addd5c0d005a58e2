"""The queue that platform services enqueue publish tasks on, read without Celery.

Until its events are committed a message is their only copy, so it stays in the broker all that
time. Taking one gives it, in a single step, an id of its own and a lease. If the worker dies, the
lease ends and another worker takes the message under the same id. A message with an `eta` also
waits in the broker, and not in a worker's memory.
"""

from datetime import datetime
from typing import NamedTuple, Protocol

NAME = "webhooks"
LEASE_SECONDS = 30
# `take` stops at either of these.
MOST_MESSAGES, MOST_BYTES = 500, 4 * 1024 * 1024


class Taken(NamedTuple):
    id: str
    raw: bytes


class PublishQueue(Protocol):
    def take(self) -> list[Taken]:
        """Lease messages whose lease has ended or whose `eta` has come, and then new ones."""

    def wait(self, seconds: float) -> None:
        """Return when there may be a new message, or after `seconds` at the latest."""

    def acknowledge(self, ids: list[str]) -> None: ...

    def retry(self, ids: list[str], after_seconds: int) -> None: ...

    def schedule(self, id: str, eta: datetime) -> None: ...
