"""The audit log, oldest first, for a collector that must miss no entry. See `positions`."""

import base64
import struct
import zlib
from contextlib import suppress
from dataclasses import dataclass

from django.db import transaction
from django.db.models import F, Max, Q
from django.utils import timezone

from merchants.models import AuditEntry
from webhooks.contract.refusals import Invalid
from webhooks.history import positions
from webhooks.models import JobLock

# The most entries that one call numbers, so that the first call on a long log is quick too.
NUMBERED_AT_ONCE = 5000
# A cursor is a position and its checksum. A mangled one would otherwise skip entries in silence.
_CURSOR = struct.Struct("!qI")


@dataclass(frozen=True)
class Page:
    entries: list[AuditEntry]
    cursor: str
    more: bool


def read(wanted: Q, cursor: str | None, limit: int) -> Page:
    position = 0 if cursor is None else position_of(cursor)
    if positions.is_lost(position, _head, timezone.now()):
        position = 0
    more_to_number = _number()
    # Every position up to the head is committed, so the cursor can pass what does not match.
    head = max(_head(), position)
    unread = AuditEntry.objects.filter(wanted, position__gt=position, position__lte=head)
    entries = list(unread.order_by("position")[: limit + 1])
    if len(entries) > limit:
        return Page(entries[:limit], cursor_at(entries[limit - 1].position), more=True)
    return Page(entries, cursor_at(head), more_to_number)


def cursor_at(position: int) -> str:
    packed = _CURSOR.pack(position, zlib.crc32(b"audit %d" % position))
    return base64.urlsafe_b64encode(packed).decode()


def position_of(cursor: str) -> int:
    with suppress(ValueError, struct.error):
        position: int = _CURSOR.unpack(base64.urlsafe_b64decode(cursor))[0]
        if position >= 0 and cursor_at(position) == cursor:
            return position
    raise Invalid("is not from the audit log. Pass the last answer's `cursor` as it is.", "cursor")


def _number() -> bool:
    """Number the oldest entries that have no position, and say whether more may be waiting."""
    waiting = AuditEntry.objects.filter(position=0).order_by("id")
    # Most polls find nothing, and then write and lock nothing.
    if not waiting.exists():
        return False
    with transaction.atomic():
        JobLock.objects.select_for_update().get_or_create(job="audit_feed")
        # An entry that an erasure has locked is left to a later call, like a late commit.
        free = waiting.select_for_update(skip_locked=True)
        ids = list(free.values_list("id", flat=True)[:NUMBERED_AT_ONCE])
        if ids:
            first = positions.next_after(_head())
            AuditEntry.objects.filter(id__in=ids).update(position=F("id") + (first - ids[0]))
    return len(ids) == NUMBERED_AT_ONCE


def _head() -> int:
    """Entries are never deleted, so the highest position is the last that was given out."""
    head: int = AuditEntry.objects.aggregate(head=Max("position", default=0))["head"]
    return head
