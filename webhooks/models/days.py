"""The column by which PostgreSQL partitions the history. See `webhooks.history.partitions`."""

from collections.abc import Iterable
from datetime import date
from typing import Protocol

from django.db import models

# The day of rows that are in no day's partition, and so are pruned one by one. On SQLite that is
# every row.
UNDATED = date(1970, 1, 1)


class Dated(Protocol):
    @property
    def day(self) -> date: ...


def days_of(rows: Iterable[Dated]) -> set[date]:
    """The days to search for what belongs to these rows, which saves reading every partition.

    It includes `UNDATED`, to which they may have been carried forward since they were read.
    """
    return {UNDATED, *(row.day for row in rows)}


def day_field() -> "models.DateField[date, date]":
    """An event and everything that belongs to it always have the same day."""
    return models.DateField(db_default=UNDATED)
