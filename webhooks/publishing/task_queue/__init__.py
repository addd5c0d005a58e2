"""The queue that platform services enqueue publish tasks on, read without Celery.

- Until its events are committed a message is their only copy. So taking one gives it an id and
  leaves it in the broker, in the order of taking, until it is acknowledged.
- Events are accepted in the queue's order. So only one worker at a time is the reader, and a new
  reader starts from the oldest message that has not been acknowledged.
- A message with an `eta` waits in the broker, and not in a worker's memory.
"""

from datetime import datetime
from typing import NamedTuple, Protocol

NAME = "webhooks"
# `take` returns no more messages than this.
MOST_MESSAGES = 500
# `take` stops once its messages have this many bytes, which is about what one commit holds.
MOST_BYTES = 1024 * 1024


class Taken(NamedTuple):
    # The messages by their ids, oldest first.
    messages: dict[str, bytes]
    # If True, reading has begun again at the oldest unacknowledged message, so forget earlier ones.
    started_over: bool


class PublishQueue(Protocol):
    def take(self) -> Taken | None:
        """Become or stay the reader, and get the next messages. None while another worker reads."""

    def read_again(self, ids: list[str]) -> dict[str, bytes]:
        """Messages that were taken earlier. One that has left the broker is left out."""

    def wait(self, seconds: float) -> None:
        """Return when there may be a new message, or after `seconds` at the latest."""

    def acknowledge(self, ids: list[str]) -> None: ...

    def schedule(self, id: str, eta: datetime) -> None:
        """Set a message aside, to be taken anew at `eta`."""

    def close(self) -> None:
        """Let another worker become the reader, and close every connection."""
