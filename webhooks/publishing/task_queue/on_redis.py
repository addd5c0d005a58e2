"""The publish queue on Redis. A Lua script moves each message from Celery's list into a hash."""

import json
import uuid
from datetime import datetime
from typing import Any

from django.utils import timezone
from kombu.transport.redis import PRIORITY_STEPS, Channel
from redis import Redis

from webhooks.publishing.task_queue import LEASE_SECONDS, NAME, Taken

_MESSAGES = "webhooks:publish:messages"
# Ids, scored by when the lease ends on Redis's clock, which all workers share.
_LEASES = "webhooks:publish:leases"
# Ids, scored by their `eta`.
_SCHEDULED = "webhooks:publish:scheduled"
# Celery gives each priority a list of its own. The most urgent comes first.
_LISTS = [f"{NAME}{Channel.sep}{step}" if step else NAME for step in PRIORITY_STEPS]

_TAKE = """
local messages, leases, scheduled = KEYS[1], KEYS[2], KEYS[3]
local new_id, lease, workers_now = ARGV[1], tonumber(ARGV[2]), ARGV[3]
local now = tonumber(redis.call('TIME')[1])
local function first(key, from, to)
    return redis.call('ZRANGEBYSCORE', key, from, to, 'LIMIT', 0, 1)[1]
end

-- A lease that ends later than any can was given while the clock ran ahead.
local id = first(leases, '-inf', now) or first(leases, now + 2 * lease, '+inf')
    or first(scheduled, '-inf', workers_now)
if id then
    redis.call('ZREM', scheduled, id)
    local raw = redis.call('HGET', messages, id)
    if raw then
        redis.call('ZADD', leases, now + lease, id)
        return {id, raw}
    end
    redis.call('ZREM', leases, id)
end
for list = 4, #KEYS do
    local raw = redis.call('RPOP', KEYS[list])
    if raw then
        redis.call('HSET', messages, new_id, raw)
        redis.call('ZADD', leases, now + lease, new_id)
        return {new_id, raw}
    end
end
"""
_SHORTEN_LEASE = "redis.call('ZADD', KEYS[1], 'XX', redis.call('TIME')[1] + ARGV[2], ARGV[1])"
_RECLAIM = """
if redis.call('HDEL', KEYS[1], ARGV[1]) == 1 then
    redis.call('ZREM', KEYS[2], ARGV[1])
    redis.call('RPUSH', KEYS[3], ARGV[2])
end
"""


class RedisQueue:
    def __init__(self, client: Redis) -> None:
        self._redis = client
        self._take = client.register_script(_TAKE)

    def take(self) -> Taken | None:
        found: Any = self._take(
            keys=[_MESSAGES, _LEASES, _SCHEDULED, *_LISTS],
            args=[str(uuid.uuid4()), LEASE_SECONDS, timezone.now().timestamp()],
        )
        return Taken(found[0].decode(), found[1]) if found else None

    def wait(self, seconds: float) -> None:
        """Return as soon as the list has a message. Moving one to where it was changes nothing."""
        self._redis.blmove(NAME, NAME, seconds, "RIGHT", "RIGHT")  # type: ignore[arg-type]

    def acknowledge(self, taken: Taken) -> None:
        steps = self._redis.pipeline()
        steps.hdel(_MESSAGES, taken.id)
        steps.zrem(_LEASES, taken.id)
        steps.execute()

    def retry(self, taken: Taken, after_seconds: int) -> None:
        self._redis.eval(_SHORTEN_LEASE, 1, _LEASES, taken.id, after_seconds)

    def schedule(self, taken: Taken, eta: datetime) -> None:
        steps = self._redis.pipeline()
        steps.zrem(_LEASES, taken.id)
        steps.zadd(_SCHEDULED, {taken.id: eta.timestamp()})
        steps.execute()

    def reclaim_from_celery(self, queues: list[str]) -> None:
        """Put back what was taken from our `queues` and left under Celery's default keys.

        A worker from before we had keys of our own leaves its unacknowledged messages there, and
        each may be an event's only copy. Other apps' messages stay as they are.
        """
        shared = (Channel.unacked_key, Channel.unacked_index_key)
        for tag, entry in self._redis.hscan_iter(Channel.unacked_key):
            try:
                message, exchange, queue = json.loads(entry)
            except (ValueError, TypeError):
                continue
            if queue in queues and (not exchange or exchange in queues):
                self._redis.eval(_RECLAIM, 3, *shared, queue, tag, json.dumps(message))
