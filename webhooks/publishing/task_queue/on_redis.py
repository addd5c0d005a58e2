"""The publish queue on Redis. A Lua script moves messages from Celery's lists into a hash."""

import uuid
from contextlib import suppress
from datetime import datetime
from typing import Any

from django.utils import timezone
from kombu.transport.redis import Channel
from redis import Redis, RedisError

from merchants.redis_url import key
from webhooks.publishing.task_queue import MOST_BYTES, MOST_MESSAGES, NAME, Taken

# Another worker takes over when the reader has not called `take` for this long.
LEASE_SECONDS = 10
# How long Redis may take to answer.
TIMEOUT_SECONDS = 5

# A hash of the reader's name and how far it has read, which expires with its lease.
_READER = "webhooks:publish:reader"
# A hash of every message that has been taken and not acknowledged, by its id.
_MESSAGES = "webhooks:publish:messages"
# Their ids, scored by their position in the queue.
_TAKEN = "webhooks:publish:taken"
# The ids of those that have been set aside, scored by their `eta`.
_SCHEDULED = "webhooks:publish:scheduled"
# The ids that a worker of format 2 took, scored by when another worker may have them.
_LEASES = "webhooks:publish:leases"

_TAKE = """
-- Makes the caller the queue's reader unless another is, and returns its next messages as
-- {the position that they follow, the last one's position, {id, message, id, message, ...},
-- the list that gave the last new one}.
local reader, messages, taken, scheduled, leases = unpack(KEYS, 1, 5)
local name, id_prefix, now = ARGV[1], ARGV[2], ARGV[3]
local position, lease_seconds = tonumber(ARGV[4]), ARGV[5]
local most, room = tonumber(ARGV[6]), tonumber(ARGV[7])

local holder = redis.call('HMGET', reader, 'name', 'position')
if holder[1] and holder[1] ~= name then return false end
-- The lease has ended, an answer was lost, or this is a replica that had fallen behind.
if tonumber(holder[2]) ~= position then position = 0 end
-- A full Redis lets a script add data only if the script's first write added none.
redis.call('DEL', reader)

local start, found, last_list = position, {}, false
local function has_room() return #found < 2 * most and room > 0 end
local function give(id, message)
    table.insert(found, id)
    table.insert(found, message)
    room = room - #message
end
local function append(id, message)
    position = position + 1
    redis.call('ZADD', taken, position, id)
    give(id, message)
end

-- First what an earlier reader left, then what has become due, and then new messages.
while has_room() do
    local left = redis.call(
        'ZRANGEBYSCORE', taken, position + 1, '+inf', 'WITHSCORES', 'LIMIT', 0, 1)
    if #left == 0 then break end
    position = tonumber(left[2])
    local message = redis.call('HGET', messages, left[1])
    if message then give(left[1], message) else redis.call('ZREM', taken, left[1]) end
end
for _, waiting in ipairs({leases, scheduled}) do
    while has_room() do
        local id = redis.call('ZRANGEBYSCORE', waiting, '-inf', now, 'LIMIT', 0, 1)[1]
        if not id then break end
        redis.call('ZREM', waiting, id)
        local message = redis.call('HGET', messages, id)
        if message then append(id, message) end
    end
end
for index = 6, #KEYS do
    while has_room() do
        local message = redis.call('RPOP', KEYS[index])
        if not message then break end
        local id = id_prefix .. #found / 2
        redis.call('HSET', messages, id, message)
        append(id, message)
        last_list = KEYS[index]
    end
end

redis.call('HSET', reader, 'name', name, 'position', position)
redis.call('EXPIRE', reader, lease_seconds)
return {start, position, found, last_list}
"""
# A script, because a full Redis would refuse a transaction and so stop the queue at this message.
_SCHEDULE = "redis.call('ZREM', KEYS[1], ARGV[1]); redis.call('ZADD', KEYS[2], ARGV[2], ARGV[1])"
_RESIGN = "if redis.call('HGET', KEYS[1], 'name') == ARGV[1] then redis.call('DEL', KEYS[1]) end"


def lists() -> list[str]:
    """Celery gives each priority a list of its own. The most urgent comes first.

    The priority follows kombu's own separator, or the colon that Celery's manual recommends.
    """
    ranked = (f"{NAME}{sep}{priority}" for priority in range(1, 10) for sep in (Channel.sep, ":"))
    return [key(name) for name in (NAME, *ranked)]


class RedisQueue:
    def __init__(self, client: Redis, name: str) -> None:
        """A worker keeps its `name` when it connects again, so as not to wait for its own lease."""
        self._redis, self._name = client, name
        self._take = client.register_script(_TAKE)
        self._keys = [*map(key, (_READER, _MESSAGES, _TAKEN, _SCHEDULED, _LEASES)), *lists()]
        self._position = 0
        self._last_list = key(NAME)

    def take(self) -> Taken | None:
        caller = (self._name, f"{uuid.uuid4()}-", timezone.now().timestamp(), self._position)
        answer: Any = self._take(self._keys, [*caller, LEASE_SECONDS, MOST_MESSAGES, MOST_BYTES])
        if not answer:
            return None
        start, self._position, found, last_list = answer
        self._last_list = last_list or self._last_list
        ids = map(bytes.decode, found[::2])
        return Taken(dict(zip(ids, found[1::2], strict=True)), started_over=start == 0)

    def read_again(self, ids: list[str]) -> dict[str, bytes]:
        found: Any = self._redis.hmget(key(_MESSAGES), ids)
        return {id: raw for id, raw in zip(ids, found, strict=True) if raw is not None}

    def wait(self, seconds: float) -> None:
        """Moving a message to where it was changes nothing, but waits until there is one.

        Redis can wait in that way on only one list, so we choose the one that was used last.
        """
        name = self._last_list
        self._redis.blmove(name, name, seconds, "RIGHT", "RIGHT")  # type: ignore[arg-type]

    def acknowledge(self, ids: list[str]) -> None:
        # Not a transaction, which a full Redis would refuse although it makes room.
        steps = self._redis.pipeline(transaction=False)
        steps.hdel(key(_MESSAGES), *ids)
        steps.zrem(key(_TAKEN), *ids)
        steps.execute()

    def schedule(self, id: str, eta: datetime) -> None:
        self._redis.eval(_SCHEDULE, 2, key(_TAKEN), key(_SCHEDULED), id, eta.timestamp())

    def close(self) -> None:
        with self._redis, suppress(RedisError):
            self._redis.eval(_RESIGN, 1, key(_READER), self._name)
