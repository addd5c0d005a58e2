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


class Taken(NamedTuple):
    id: str
    raw: bytes


class PublishQueue(Protocol):
    def take(self) -> Taken | None:
        """Lease a message whose lease has ended or whose `eta` has come, or else a new one."""

    def wait(self, seconds: float) -> None:
        """Return when there may be a new message, or after `seconds` at the latest."""

    def acknowledge(self, taken: Taken) -> None: ...

    def retry(self, taken: Taken, after_seconds: int) -> None: ...

    def schedule(self, taken: Taken, eta: datetime) -> None: ...
