"""Keeping a publisher's own event id unique, without searching every day's partition for it.

An id that a publisher gave, or that follows from a key, has a row in `EventKey` for longer than its
event is stored. So an id whose row can be inserted is free, with two exceptions:

- An id that we drew at random has no row, which saves an insert. It has a mark instead, and an id
  with that mark is searched for.
- Format 2 marked nothing. So the days until its last process was replaced are searched too.
"""

import secrets
from collections.abc import Collection
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from webhooks import formats
from webhooks.history import event_keys
from webhooks.models import Bookmark, Event, EventKey

# Which byte of an id holds the mark. It has none of the bits of a UUID's version or variant.
MARKED_BYTE = 7
# That byte's value. One in 256 of publishers' ids has it by chance, and only takes longer.
MARK = 0xE7
# The bookmark that a database has if it was upgraded from format 2. It says when that was finished.
UNMARKED_UNTIL = "unmarked ids"


def draw(count: int) -> list[UUID]:
    """Ids for events that have neither a key nor an id of their own."""
    # One system call for all, since each call hands the interpreter to another thread.
    random = bytearray(secrets.token_bytes(16 * count) if count else b"")
    random[MARKED_BYTE::16] = [MARK] * count
    return [UUID(bytes=bytes(random[at : at + 16]), version=4) for at in range(0, len(random), 16)]


def take(ids: Collection[UUID]) -> dict[UUID, Event]:
    """Reserve publishers' own ids until the commit, and return the events that have any already."""
    if not ids:
        return {}
    new = event_keys.insert(dict.fromkeys(ids)).keys()
    known = list(EventKey.objects.filter(id__in=set(ids) - new))
    event_keys.lock([key.id for key in known])
    found = event_keys.find_events({key.id: key.used_on for key in known})
    # A row may have been pruned since it kept ours from being inserted.
    found |= take(set(ids) - new - {key.id for key in known})
    found |= Event.objects.in_bulk([id for id in new if id.bytes[MARKED_BYTE] == MARK])
    return found | _unmarked_events().in_bulk(new) if new else found


def note_finished_upgrade() -> None:
    unfinished = Bookmark.objects.filter(job=UNMARKED_UNTIL, position=None)
    if unfinished.exists() and formats.in_force() == formats.NEWEST:
        unfinished.update(position=timezone.now())


def _unmarked_events() -> QuerySet[Event]:
    upgrade = Bookmark.objects.filter(job=UNMARKED_UNTIL).first()
    if upgrade is None:
        return Event.objects.none()
    if upgrade.position is None:
        return Event.objects.all()
    return Event.objects.filter(day__lte=upgrade.position.date())
