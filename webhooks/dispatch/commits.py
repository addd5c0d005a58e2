"""Finding the deliveries that have been made due since the last look.

Each is stamped with the id of the transaction that made it due. Each look keeps its own snapshot,
which says which transactions had not committed by then: those from its `xmax` on, and those that it
lists as in progress. The next look reads exactly their stamps. So a slow commit is never missed,
and no clock is needed.
"""

import sys
from collections.abc import Collection

import msgspec

from webhooks import sql
from webhooks.contract import shards
from webhooks.deliveries.heads import Queued

# The most rows that one look returns. One commit can hold 100,000.
MOST_ROWS = 1024


class _Stamps(msgspec.Struct):
    first: int
    last: int


class _Found(Queued):
    snapshot: str


_NONE = _Stamps(sys.maxsize, sys.maxsize)


class Commits:
    def __init__(self, held: Collection[int]) -> None:
        self._prefixes = shards.prefixes(held)
        self._unseen = [_NONE]

    def look(self) -> tuple[list[Queued], bool]:
        """Return what has been committed, and whether that is all of it.

        It is not in a first look, if there is too much, or if the transaction ids have gone back,
        as they can in a fail-over. The caller must then read the heads of the queues.
        """
        rows = sql.fetch_by_index(
            "dispatch/committed", _Found, self._unseen, prefixes=self._prefixes, most=MOST_ROWS
        )
        _, xmax, in_progress = rows[0].snapshot.split(":")
        complete = len(rows) < MOST_ROWS and int(xmax) >= self._unseen[0].first
        self._unseen = [_Stamps(int(xmax), sys.maxsize)]
        self._unseen += [_Stamps(int(id), int(id)) for id in in_progress.split(",") if id]
        # If nothing has been committed, one row carries the snapshot alone.
        return [row for row in rows if row.id], complete

    def has_passed(self, row: Queued) -> bool:
        """Whether no later look will find this row."""
        return not any(each.first <= (row.stamp or 0) <= each.last for each in self._unseen)
