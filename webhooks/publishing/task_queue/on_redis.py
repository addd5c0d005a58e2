"""The publish queue on Redis. A Lua script moves messages from Celery's list into a hash."""

import json
import uuid
from datetime import datetime
from typing import Any

from django.utils import timezone
from kombu.transport.redis import PRIORITY_STEPS, Channel
from redis import Redis

from webhooks.publishing.task_queue import LEASE_SECONDS, MOST_BYTES, MOST_MESSAGES, NAME, Taken

_MESSAGES = "webhooks:publish:messages"
# Ids, scored by when the lease ends on Redis's clock, which all workers share.
_LEASES = "webhooks:publish:leases"
# Ids, scored by their `eta`.
_SCHEDULED = "webhooks:publish:scheduled"
# Celery gives each priority a list of its own. The most urgent comes first.
_LISTS = [f"{NAME}{Channel.sep}{step}" if step else NAME for step in PRIORITY_STEPS]

_TAKE = """
local messages, leases, scheduled = KEYS[1], KEYS[2], KEYS[3]
local prefix, workers_now = ARGV[1], ARGV[2]
local lease, most, room = tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5])
local now = tonumber(redis.call('TIME')[1])
local taken, new_leases = {}, {}
local function has_room() return #taken < 2 * most and room > 0 end
local function add(id, raw)
    table.insert(taken, id); table.insert(taken, raw)
    table.insert(new_leases, now + lease); table.insert(new_leases, id)
    room = room - #raw
end
local function take_due(key, from, to)
    for _, id in ipairs(redis.call('ZRANGEBYSCORE', key, from, to, 'LIMIT', 0, most)) do
        if not has_room() then return end
        redis.call('ZREM', key, id)
        local raw = redis.call('HGET', messages, id)
        if raw then add(id, raw) end
    end
end
take_due(leases, '-inf', now)
-- A lease that ends later than any can was given while the clock ran ahead.
take_due(leases, now + 2 * lease, '+inf')
take_due(scheduled, '-inf', workers_now)
for list = 4, #KEYS do
    while has_room() do
        local raw = redis.call('RPOP', KEYS[list])
        if not raw then break end
        local id = prefix .. #taken / 2
        redis.call('HSET', messages, id, raw)
        add(id, raw)
    end
end
if #taken > 0 then redis.call('ZADD', leases, unpack(new_leases)) end
return taken
"""
_SHORTEN_LEASES = """
local ends = redis.call('TIME')[1] + ARGV[1]
for index = 2, #ARGV do redis.call('ZADD', KEYS[1], 'XX', ends, ARGV[index]) end
"""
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

    def take(self) -> list[Taken]:
        limits = (LEASE_SECONDS, MOST_MESSAGES, MOST_BYTES)
        found: Any = self._take(
            keys=[_MESSAGES, _LEASES, _SCHEDULED, *_LISTS],
            args=[f"{uuid.uuid4()}-", timezone.now().timestamp(), *limits],
        )
        return [Taken(id.decode(), raw) for id, raw in zip(found[::2], found[1::2], strict=True)]

    def wait(self, seconds: float) -> None:
        """Return as soon as the list has a message. Moving one to where it was changes nothing."""
        self._redis.blmove(NAME, NAME, seconds, "RIGHT", "RIGHT")  # type: ignore[arg-type]

    def acknowledge(self, ids: list[str]) -> None:
        # Not a transaction, which a full Redis would refuse although it makes room.
        steps = self._redis.pipeline(transaction=False)
        steps.hdel(_MESSAGES, *ids)
        steps.zrem(_LEASES, *ids)
        steps.execute()

    def retry(self, ids: list[str], after_seconds: int) -> None:
        self._redis.eval(_SHORTEN_LEASES, 1, _LEASES, after_seconds, *ids)

    def schedule(self, id: str, eta: datetime) -> None:
        steps = self._redis.pipeline()
        steps.zrem(_LEASES, id)
        steps.zadd(_SCHEDULED, {id: eta.timestamp()})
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
