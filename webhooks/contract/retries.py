"""When a failed delivery is tried again, and when it becomes a dead letter."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

from webhooks.contract.outcomes import FINAL_STATUSES

DEADLINE = timedelta(hours=24)
LONGEST_BACKOFF_SECONDS = 60.0
SHORTEST_BACKOFF_SECONDS = 1.0


@dataclass(frozen=True)
class Schedule:
    delays: Sequence[float]
    jitter: float

    def next_attempt(
        self,
        *,
        failures: int,
        first_attempt_at: datetime,
        failed_at: datetime,
        status_code: int | None = None,
        retry_after: float | None = None,
    ) -> datetime | None:
        """When to try again after this many failures, or None for a dead letter."""
        deadline = first_attempt_at + DEADLINE
        if status_code in FINAL_STATUSES or failures > len(self.delays) or failed_at >= deadline:
            return None
        wait = self.delays[failures - 1] * (1 - self.jitter * random.random())  # noqa: S311
        return min(failed_at + timedelta(seconds=max(wait, retry_after or 0)), deadline)


def retry_after_seconds(header: str | None, now: datetime) -> float | None:
    """The wait that a `Retry-After` header asks for, or None if it is junk or already over."""
    header = (header or "").strip()
    if not header:
        return None
    try:
        if re.fullmatch(r"[0-9]+(\.[0-9]*)?", header):
            seconds = float(header)
        else:
            date = parsedate_to_datetime(header)
            seconds = (date.replace(tzinfo=date.tzinfo or UTC) - now).total_seconds()
    except (ValueError, OverflowError):
        return None
    return min(seconds, DEADLINE.total_seconds()) if seconds > 0 else None


def backoff_seconds(status_code: int | None, retry_after: float | None) -> float:
    """For how many seconds this answer stops all requests to its endpoint.

    A longer `Retry-After` applies in full only to the delivery that got it.
    """
    if retry_after:
        return min(retry_after, LONGEST_BACKOFF_SECONDS)
    return SHORTEST_BACKOFF_SECONDS if status_code == 429 else 0.0
