"""Idempotency keys, and the event ids that follow from them.

A restore from backup forgets the newest events and their keys, while receivers remember their ids.
So the id of an event with a key is derived from that key, and publishing it again gives the id that
it had.

A key is free again once its event has been pruned, and the new event must not look like a
duplicate. So the key's row outlives the event, and publishing then takes the key's next id.
"""

import hashlib
import hmac
from collections.abc import Collection, Mapping
from datetime import date, timedelta
from functools import cache
from operator import attrgetter
from uuid import UUID

import msgspec
from django.conf import settings
from django.utils import timezone

from webhooks import sql
from webhooks.models import Event, EventKey, IdSalt
from webhooks.models.days import UNDATED

# UUIDs sort in this order by themselves too, but through a Python call for each comparison.
_BY_VALUE = attrgetter("int")


class _Key(msgspec.Struct):
    id: UUID
    event_id: UUID | None = None


@cache
def salt() -> bytes:
    return bytes(IdSalt.objects.get().value)


def stored_key(key: str, *, test: bool) -> str:
    """A test event's key is stored in a form that no real event's key can have.

    Keys cannot hold a tab, and the digest keeps the longest key within the column.
    """
    return f"test\t{hashlib.sha256(key.encode()).hexdigest()}" if test else key


def key_id(merchant_id: str, type: str, key: str) -> UUID:
    # The stored key also tells a test from a real event, and no part can hold a line break.
    return _derived(f"{merchant_id}\n{type}\n{key}")


def event_ids(keys: Collection[UUID]) -> list[UUID]:
    """The id of the event that last used each key. Keys that nothing has used are left out."""
    return [key.event_id or key.id for key in EventKey.objects.filter(id__in=keys)]


def insert(keys: Mapping[UUID, UUID | None]) -> dict[UUID, UUID]:
    """Insert those of these rows that are missing, and return the id of each one's event."""
    # In order, so that two batches with the same keys wait for each other and do not deadlock.
    rows = [_Key(id, keys[id]) for id in sorted(keys, key=_BY_VALUE)]
    inserted = sql.fetch("history/insert_keys", _Key, rows, today=timezone.now().date())
    return {row.id: row.event_id or row.id for row in inserted}


def lock(ids: Collection[UUID]) -> None:
    """Give each of these event ids a row that was used today, and lock it until the commit."""
    sql.execute("history/lock_ids", [_Key(id) for id in sorted(ids)], today=timezone.now().date())


def find_events(used_on: Mapping[UUID, date]) -> dict[UUID, Event]:
    """The events with these ids. Each is nearly always in the day on which its key was used."""
    found = Event.objects.filter(day__in={UNDATED, *used_on.values()}).in_bulk(used_on.keys())
    return found | Event.objects.in_bulk(used_on.keys() - found.keys())


def take(keys: Mapping[UUID, UUID | None]) -> tuple[dict[UUID, UUID], dict[UUID, Event]]:
    """Return the id for each free key's new event, and the event that has each of the others.

    Each key comes with the publisher's own id for its event, if it gave one. This waits for any
    open transaction that has taken one of the keys.
    """
    free = insert(keys)
    used: dict[UUID, Event] = {}
    if not (rest := [id for id in keys if id not in free]):
        return free, used
    stored = list(EventKey.objects.filter(id__in=rest).order_by("id"))
    events = find_events({key.event_id or key.id: key.used_on for key in stored})
    for key in stored:
        event_id = key.event_id or key.id
        if event_id in events:
            used[key.id] = events[event_id]
            continue
        unchanged = EventKey.objects.filter(id=key.id, event_id=key.event_id)
        next_id = keys[key.id] or _derived(str(event_id))
        if unchanged.update(event_id=next_id, used_on=timezone.now().date()):
            # The row tells `own_ids` that this id is taken.
            lock([next_id])
            free[key.id] = next_id
    # Someone else has just taken or forgotten any that are left.
    more_free, more_used = take({id: keys[id] for id in rest if id not in free and id not in used})
    return free | more_free, used | more_used


def note_late_pruning(ids: Collection[UUID]) -> None:
    """These keys' events may have outlived the retention period, and been sent until now."""
    as_if_on_time = timezone.now().date() - timedelta(days=settings.WEBHOOKS_RETENTION_DAYS)
    EventKey.objects.filter(id__in=ids, used_on__lt=as_if_on_time).update(used_on=as_if_on_time)


def _derived(name: str) -> UUID:
    return UUID(bytes=hmac.digest(salt(), name.encode(), "sha256")[:16], version=4)
