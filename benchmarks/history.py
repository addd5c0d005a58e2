"""Weeks of settled deliveries, in the one database that scenarios share."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial

from benchmarks import rows
from benchmarks.lab import Lab, say
from benchmarks.options import PORTS
from testbed.postgres import query

# With today, that makes 30 partitions.
DAYS = 29
# For loading only. The service's own connections never see these.
_LOADER = "?options=-cmaintenance_work_mem%3D1GB%20-cwork_mem%3D256MB%20-cjit%3Doff"


def database(lab: Lab, deliveries: int, endpoints: int = PORTS) -> str:
    """The shared database, once it has at least this many deliveries and endpoints."""
    url = lab.history = lab.history or lab.new_database()
    [(registered, stored)] = query(
        url,
        """SELECT (SELECT count(*) FROM webhooks_endpoint) - 3,  -- the large merchant's
                  (SELECT count(*) FROM webhooks_delivery)""",
    )
    if registered < endpoints:
        say(f"registering {endpoints - registered:,} more endpoints")
        lab.register(url, range(registered, endpoints))
    if stored < deliveries:
        end = datetime.now(UTC) - timedelta(minutes=1)
        add(lab, url, deliveries - stored, end - timedelta(days=DAYS), end, endpoints=endpoints)
        if lab.pause:
            say("the history is ready: press Enter to go on")
            input()
            lab.migrate(url)
    return url


def add(lab: Lab, url: str, count: int, start: datetime, end: datetime, **shape: int) -> None:
    lab.make_partitions(url, start, end)
    fill(url, lab.numbers(count), start, end, first_port=lab.first_port, **shape, **lab.samples)


def fill(url: str, numbers: range, start: datetime, end: datetime, **shape: object) -> None:
    """The days' partitions must exist."""
    say(f"storing {len(numbers):,} deliveries of history")
    insert = partial(
        rows.insert,
        url + _LOADER,
        numbers=numbers,
        start=start,
        end=end,
        state="HISTORY",
        ports=PORTS,
        **shape,
    )
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(insert, ["events", "attempts", "deliveries"]))
        say("  rolling up and vacuuming")
        roll_up = (rows.SQL / "roll_ups.sql").read_text()
        list(pool.map(partial(query, url + _LOADER), [roll_up, "VACUUM ANALYZE"]))
    query(url, "ANALYZE webhooks_attemptcount, webhooks_tally")
    query(url, "CHECKPOINT")
