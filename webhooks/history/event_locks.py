"""Keeping an erasure or a withdrawal from overlapping with work that adds to an event.

Both lock their event `FOR UPDATE` before they look for its data. Whoever adds or revives a
delivery, or adds a version or a copy of the payload, takes the lock below first, and only then
reads the event. So either they come later and find what was added, or the event is seen to be
erased or withdrawn.
"""

from collections.abc import Sequence
from uuid import UUID

import msgspec
from django.db import connection

from webhooks import sql
from webhooks.models import Event
from webhooks.models.days import days_of


class _Id(msgspec.Struct):
    id: UUID


def keep_from_erasure(events: Sequence[Event]) -> None:
    """The lock lasts until the commit. SQLite needs none, since it runs one writer at a time."""
    if connection.vendor == "postgresql":
        ids = [_Id(event.id) for event in events]
        sql.execute("history/lock_events", ids, days=list(days_of(events)))
