"""The history's partitions on PostgreSQL: one for each day in each table, made ahead.

Each table also has an undated partition, whose rows are pruned one by one. It holds what was stored
before partitions existed, what has outlived its day, and what was published while its day's
partition was missing. So publishing never has to make a partition, and never fails for want of one.
"""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import date, datetime, timedelta
from itertools import product

import msgspec
from django import db
from django.db import connection, transaction
from django.db.backends.utils import CursorWrapper
from django.utils import timezone

from webhooks import sql
from webhooks.models.days import UNDATED

# In the order in which they are dropped, so that nothing is left that refers to a missing row.
TABLES = (
    "webhooks_attempt",
    "webhooks_delivery_settled",
    "webhooks_miss",
    "webhooks_lookup",
    "webhooks_eventbody",
    "webhooks_event",
)
DAYS_AHEAD = 2
# How long making or dropping a partition waits for other transactions, before it leaves the work
# to the next run. Publishing and sending do not queue behind either.
WAIT_SECONDS = 2
# At midnight one more day is wanted. The job has this long to make it before it counts as missing.
TIME_TO_MAKE = timedelta(minutes=10)

logger = logging.getLogger(__name__)


class _Partition(msgspec.Struct):
    name: str
    attached: bool
    detaching: bool

    @property
    def day(self) -> date:
        return date.fromisoformat(self.name.rpartition("_")[2])


class _Column(msgspec.Struct):
    name: str


class _Count(msgspec.Struct):
    count: int


def day_for_new_events(reads: sql.Reads) -> Callable[[], date]:
    """Returns a function that gives the day: today, unless it lacks a partition or has ended."""
    if sql.vendor() != "postgresql":
        return lambda: UNDATED
    today = timezone.now().date()
    names = [_name(table, today) for table in TABLES]
    attached = reads.add("history/count_partitions", _Count, names=names)

    def day() -> date:
        complete = attached()[0].count == len(TABLES)
        return today if complete and today == timezone.now().date() else UNDATED

    return day


def days() -> list[date]:
    """The days that have a partition in any table, oldest first."""
    return sorted({partition.day for partition in _existing().values()})


def make_ahead(kept_from: date) -> None:
    """Make the coming days' partitions, and any that is missing from a day that is still kept."""
    make(_coming_days(timezone.now()) | {day for day in days() if day >= kept_from})


def missing_days() -> list[date]:
    """The days from today on that should have all their partitions by now, and do not."""
    now = timezone.now()
    due = _coming_days(now) & _coming_days(now - TIME_TO_MAKE)
    return sorted({day for day, _ in _unattached(due)})


def make(wanted: Iterable[date]) -> None:
    for day, table in _unattached(wanted):
        name = _name(table, day)
        # Unlike `PARTITION OF`, attaching takes no lock that readers or writers wait for.
        with _briefly(name) as cursor, transaction.atomic():
            _create(cursor, name, like=f"{table}_undated")
            cursor.execute(f"ALTER TABLE {table} ATTACH PARTITION {name} FOR VALUES IN ('{day}')")


def drop(day: date) -> bool:
    """Return whether the whole day has gone. This cannot run inside a transaction."""
    for table in TABLES:
        if (partition := _existing().get(name := _name(table, day))) is None:
            continue
        with _briefly(name) as cursor:
            if partition.attached:
                how = "FINALIZE" if partition.detaching else "CONCURRENTLY"
                cursor.execute(f"ALTER TABLE {table} DETACH PARTITION {name} {how}")
            cursor.execute(f"DROP TABLE {name}")
        if name in _existing():
            return False
    return True


def _coming_days(now: datetime) -> set[date]:
    return {now.date() + timedelta(days=ahead) for ahead in range(DAYS_AHEAD + 1)}


def _unattached(wanted: Iterable[date]) -> list[tuple[date, str]]:
    """Each of these days with each table that has no partition for it."""
    if connection.vendor != "postgresql":
        return []
    attached = {name for name, partition in _existing().items() if partition.attached}
    pairs = product(sorted(wanted), TABLES)
    return [(day, table) for day, table in pairs if _name(table, day) not in attached]


def _create(cursor: CursorWrapper, name: str, like: str) -> None:
    # Ids come from the parent. From PostgreSQL 17, a table with its own cannot be attached.
    copied = f"LIKE {like} INCLUDING ALL EXCLUDING IDENTITY"
    cursor.execute(f"CREATE TABLE IF NOT EXISTS {name} ({copied})")
    # `LIKE` does not copy which columns ANALYZE leaves out.
    for column in sql.fetch("history/unanalysed_columns", _Column, table=like):
        cursor.execute(f"ALTER TABLE {name} ALTER {column.name} SET STATISTICS 0")


def _name(table: str, day: date) -> str:
    return f"{table}_{day:%Y%m%d}"


def _existing() -> dict[str, _Partition]:
    if connection.vendor != "postgresql":
        return {}
    pattern = f"^({'|'.join(TABLES)})_[0-9]{{8}}$"
    return {row.name: row for row in sql.fetch("history/partitions", _Partition, pattern=pattern)}


@contextmanager
def _briefly(name: str) -> Iterator[CursorWrapper]:
    """Cancel what takes too long. Behind a pooler, a `lock_timeout` would outlast this."""
    with connection.cursor() as cursor:
        timer = threading.Timer(WAIT_SECONDS, connection.connection.cancel)
        timer.start()
        try:
            yield cursor
        except db.DatabaseError as error:
            reason = str(error).partition("\n")[0]
            logger.warning("The partition %s is left for the next run: %s", name, reason)
        finally:
            timer.cancel()
