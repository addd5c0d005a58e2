"""Finding publish tasks in Redis lists that nobody reads, since their publisher gets no error.

That happens when the publisher's key prefix, priority separator or queue name differs from ours.
"""

import hashlib
import logging
import threading
import time
from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.utils import timezone
from redis import Redis

from merchants import redis_url
from webhooks.publishing import task_messages
from webhooks.publishing.task_queue import NAME, on_redis
from webhooks.reporting import unread_sources

# Redis may hold millions of other keys. So each look goes on with the search for this many steps.
SCAN_STEPS = 20
# The keys in one step, for which Redis does nothing else. They take it about a millisecond.
SCAN_KEYS = 1000

logger = logging.getLogger(__name__)


def watch(celery_queue: str) -> None:
    """Start a thread that reports them. Celery itself reads `celery_queue`."""
    search = Search(read=[*on_redis.lists(), redis_url.key(celery_queue)])
    threading.Thread(target=_run, args=[search], name="unread lists", daemon=True).start()


class Search:
    def __init__(self, read: Iterable[str]) -> None:
        self._read = {name.encode() for name in read}
        self._cursor = 0
        # For each list that had publish tasks at the last look, a digest of the oldest.
        self._oldest: dict[bytes, bytes] = {}

    def look(self, client: Redis) -> dict[str, str]:
        """A list whose oldest task has changed since the last look has some other reader."""
        names, unread = {*self._oldest, *self._scan(client)} - self._read, {}
        before, self._oldest = self._oldest, {}
        for name in names:
            oldest: Any = client.lindex(name, -1)
            if not oldest or not _is_publish_task(oldest):
                continue
            self._oldest[name] = hashlib.sha256(oldest).digest()
            if self._oldest[name] == before.get(name):
                quoted = repr(name).removeprefix("b")
                unread[quoted] = (
                    f"Tasks in the list {quoted}: {client.llen(name):,}. "
                    f"We read {redis_url.key(NAME)!r}."
                )
        return unread

    def _scan(self, client: Redis) -> list[bytes]:
        names = []
        for _ in range(SCAN_STEPS):
            step: Any = client.scan(self._cursor, f"*{NAME}*", SCAN_KEYS, "list")
            self._cursor, found = step
            names += found
            if self._cursor == 0:
                break
        return names


def _run(search: Search) -> None:
    while True:
        try:
            with redis_url.connect(settings.REDIS_URL, on_redis.TIMEOUT_SECONDS) as client:
                unread_sources.report(unread_sources.Kind.REDIS_LIST, search.look(client))
        except Exception as error:
            logger.warning("Could not look for publish tasks that are not being read: %s", error)
        time.sleep(unread_sources.REPORT_SECONDS)


def _is_publish_task(raw: bytes) -> bool:
    """Another app may well have a queue of its own with `webhooks` in its name."""
    if any(f'"{name}"'.encode() in raw for name in task_messages.TASKS):
        return True
    message = task_messages.read(raw, "", timezone.now())
    first = next(iter(message.events), None)
    return not message.fault and isinstance(first, dict) and first.keys() >= {"merchant", "type"}
