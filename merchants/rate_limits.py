"""Limits on API calls and logins: fixed windows, counted in Redis for all processes.

While Redis is away or not configured, each process counts for itself. That lets more through,
which is better than refusing or stalling every call.
"""

import logging
import math
import threading
import time
from dataclasses import dataclass
from functools import cache

import redis
from django.conf import settings

from merchants import redis_url

# Connecting, greeting and counting can each use this up, and a call must be answered within 2 s.
TIMEOUT_SECONDS = 0.4
# After a failure Redis is left alone for this long, so that few calls pay for its time-outs.
BREAK_SECONDS = 5.0

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Limit:
    name: str
    most: int
    seconds: int
    unit: str


class RateLimited(Exception):
    def __init__(self, limit: Limit, seconds_left: float) -> None:
        self.retry_after = max(1, math.ceil(seconds_left))
        super().__init__(
            f"The limit is {limit.most:,} {limit.unit}. Try again in {self.retry_after} s."
        )


def spend_request(merchant_id: str) -> None:
    limit = Limit("requests", settings.WEBHOOKS_API_RATE_PER_SECOND, 1, "requests a second")
    counters(settings.REDIS_URL).spend(merchant_id, limit)


def spend_replay(merchant_id: str) -> None:
    """For calls that make us send something: redeliver, recover, test and verify."""
    unit = "replays, tests and verifications a minute"
    limit = Limit("replays", settings.WEBHOOKS_API_REPLAY_RATE_PER_MINUTE, 60, unit)
    counters(settings.REDIS_URL).spend(merchant_id, limit)


class Counters:
    """A window opens with its first call, so no two machines' clocks need to agree."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._redis: redis.Redis | None = None
        self._skip_redis_until = 0.0
        self._lock = threading.Lock()
        self._windows: dict[str, tuple[int, float]] = {}

    def spend(self, caller: str, limit: Limit) -> None:
        key = redis_url.key(f"webhooks:rate:{limit.name}:{caller}")
        count, seconds_left = self._shared(key, limit.seconds) or self._local(key, limit.seconds)
        if count > limit.most:
            raise RateLimited(limit, seconds_left)

    def _shared(self, key: str, seconds: int) -> tuple[int, float] | None:
        if not self._url or time.monotonic() < self._skip_redis_until:
            return None
        try:
            client = self._redis = self._redis or redis_url.connect(self._url, TIMEOUT_SECONDS)
            steps = client.pipeline()
            steps.set(key, 0, ex=seconds, nx=True)
            steps.incr(key)
            steps.pttl(key)
            _, count, milliseconds_left = steps.execute()
            if milliseconds_left > seconds * 1000:  # Redis's clock has been put back.
                client.expire(key, seconds)
                milliseconds_left = seconds * 1000
        except redis.RedisError as error:
            # After a fail-over the old server still answers, so the next call connects anew.
            if self._redis:
                self._redis.connection_pool.disconnect(inuse_connections=False)
            self._skip_redis_until = time.monotonic() + BREAK_SECONDS
            logger.warning("Counting API calls in this process, since Redis failed: %s", error)
            return None
        return count, milliseconds_left / 1000

    def _local(self, key: str, seconds: int) -> tuple[int, float]:
        now = time.monotonic()
        with self._lock:
            count, ends = self._windows.get(key, (0, now))
            if ends <= now:
                count, ends = 0, now + seconds
            self._windows[key] = count + 1, ends
        return count + 1, min(seconds, ends - now)


@cache
def counters(url: str) -> Counters:
    return Counters(url)
