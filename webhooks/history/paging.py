"""Keyset paging, newest first, for every list in the API, the admin and the portal.

A cursor holds the time and id of the last row that was shown, so new rows never shift a page and
the last page costs no more than the first.
"""

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, TypeVar
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db.models import Model, Q, QuerySet
from django.utils import timezone

from webhooks.contract import typed_input
from webhooks.contract.refusals import Invalid
from webhooks.history.selections import Selection
from webhooks.reporting.capped_counts import CappedCount

Row = TypeVar("Row", bound=Model)


@dataclass(frozen=True)
class Window:
    """Which rows to read. `after` is the time and id of the previous page's last row."""

    limit: int
    after: tuple[datetime, Any] | None = None
    since: datetime | None = None
    until: datetime | None = None

    def of(self, rows: QuerySet[Row], time: str) -> list[Row]:
        return list(self.narrow(rows, time)[: self.limit])

    def by_id(self, rows: QuerySet[Row]) -> list[Row]:
        """For rows whose ids rise with time. `since` and `until` are left to the caller."""
        rows = rows.filter(pk__lt=self.after[1]) if self.after else rows
        return list(rows.order_by("-pk")[: self.limit])

    def total(self, rows: QuerySet[Any], time: str) -> CappedCount:
        """How many rows there are on all of its pages."""
        return CappedCount.of(
            replace(self, after=None).narrow(rows, time).order_by(f"-{time}").values(time)
        )

    def narrow(self, rows: QuerySet[Row], time: str) -> QuerySet[Row]:
        rows = rows.filter(Selection(since=self.since, until=self.until).within(time))
        if self.after:
            moment, id = self.after
            # The first condition is implied by the second, but it is the one an index can use.
            rows = rows.filter(
                Q(**{f"{time}__lte": moment}), Q(**{f"{time}__lt": moment}) | Q(pk__lt=id)
            )
        return rows.order_by(f"-{time}", "-pk")


def next_cursor(rows: Sequence[Model], shown: int, time: str) -> str | None:
    """None on the last page. To tell, read one row more than is shown."""
    if len(rows) <= shown:
        return None
    # Rows that are read `by_id` have no time, and any will do.
    at, id = getattr(rows[shown - 1], time) if time else timezone.now(), rows[shown - 1].pk
    return base64.urlsafe_b64encode(f"{at.isoformat()}|{id}".encode()).decode().rstrip("=")


def read_cursor(
    cursor: str | None, id_type: Callable[[str], object] = UUID
) -> tuple[datetime, Any] | None:
    if not cursor:
        return None
    try:
        time, id = base64.urlsafe_b64decode(cursor + "==").decode().split("|", 1)
        return typed_input.moment(time, "cursor"), id_type(typed_input.line(id, "cursor"))
    except (ValueError, ValidationError, Invalid):
        raise Invalid("is not one of this list's. Follow `next` as it is.", "cursor") from None
