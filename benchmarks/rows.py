"""Backlogs and history, written straight into the service's tables."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks import events
from benchmarks.lab import Site, say
from benchmarks.options import PORTS
from testbed.postgres import query

SQL = Path(__file__).parent / "sql"


def insert(
    database: str,
    table: str,
    numbers: range,
    start: datetime,
    end: datetime,
    **shape: object,
) -> None:
    """Add `table`'s rows for these events, spread evenly from `start` to `end`."""
    parameters = {
        "first": numbers[0],
        "last": numbers[-1],
        "start": start,
        "step": (end - start) / len(numbers),
        "first_endpoint": 0,
        "held_every": 200,
        "large": events.LARGE_MERCHANT,
        **shape,
    }
    statement = (SQL / "numbered.sql").read_text() + (SQL / f"{table}.sql").read_text()
    query(database, statement, parameters)  # type: ignore[arg-type]


def add_backlog(
    site: Site, count: int, endpoints: range = range(PORTS), state: str = "PENDING"
) -> range:
    """Store what the peak would have left with nothing being sent. Return the events' numbers."""
    say(f"storing {count:,} {state.lower()} deliveries for {len(endpoints):,} endpoint(s)")
    numbers = site.lab.numbers(count)
    end = datetime.now(UTC)
    start = end - timedelta(seconds=count / site.lab.options.rate)
    shape = {
        "state": state,
        "first_endpoint": endpoints.start,
        "endpoints": len(endpoints),
        **site.lab.samples,
    }
    site.lab.make_partitions(site.database, start, end)
    for table in ("events", "deliveries"):
        insert(site.database, table, numbers, start, end, **shape)
    # What autovacuum and the checkpointer would have done while it built up.
    query(site.database, "VACUUM ANALYZE webhooks_event, webhooks_delivery")
    query(site.database, "CHECKPOINT")
    return numbers
