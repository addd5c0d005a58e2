"""`release` on the last release's schema, beside that release's transactions.

A small history cannot show by its timing that a migration reads all of it. So these tests look at
what PostgreSQL was asked to do.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import psycopg2
import pytest

from testbed import Redis, Stack, production_environment, wait_until
from testbed.releases import LAST_RELEASE, check_out

# The tables that grow with traffic, and their partitions.
GROWING = (
    "^(webhooks_(event|eventbody|eventkey|delivery|attempt|attemptcount|lookup|miss|notice|tally"
    "|rejectedpublish)|inbound_receipt|merchants_auditentry)(_|$)"
)
# Only these of them may be read whole, and only to build an index concurrently.
MAY_BE_INDEXED = {"webhooks_delivery_queue", "merchants_auditentry"}

SCANS = "SELECT relname, seq_scan FROM pg_stat_user_tables WHERE relname ~ %s"
FILES = """
SELECT relname, relfilenode FROM pg_class
WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace
"""
COLUMNS = """
SELECT table_name, column_name, is_nullable = 'NO' AND column_default IS NULL AND is_identity = 'NO'
FROM information_schema.columns WHERE table_schema = 'public'
"""
NOTE_INDEX_BUILDS = """
CREATE TABLE built (on_table text, statement text);
CREATE FUNCTION note() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO built SELECT indrelid::regclass, current_query()
    FROM pg_event_trigger_ddl_commands() JOIN pg_index ON indexrelid = objid;
END $$;
CREATE EVENT TRIGGER note ON ddl_command_end EXECUTE FUNCTION note()
"""
OTHER_SESSIONS = """
SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
"""
END_STATEMENT = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query = %s"
WAITING = """
SELECT 1 FROM pg_locks WHERE NOT granted AND relation = %s::regclass AND mode = %s
"""


@pytest.fixture(scope="module")
def released_schema(postgres, ca, tmp_path_factory):
    """The environment of a database that the last release has migrated."""
    code = check_out(LAST_RELEASE, tmp_path_factory.mktemp("released"))
    with Redis() as redis:
        environment = production_environment(postgres.create_database(), redis.url(), ca)
        with Stack(environment, code) as old:
            old.release()
        yield environment


@pytest.fixture
def stack(released_schema, postgres):
    database = postgres.create_database(released_schema["DATABASE_URL"])
    with Stack(released_schema | {"DATABASE_URL": database}) as stack:
        yield stack


@pytest.fixture
def reading(stack):
    """`reading(table)` returns the cursor of an open transaction that has read that table."""
    with ExitStack() as connections:

        def reading(table):
            connection = psycopg2.connect(stack.environment["DATABASE_URL"])
            cursor = connections.enter_context(closing(connection)).cursor()
            cursor.execute(f"SELECT FROM {table}")
            return cursor

        yield reading


def wait_for_lock(stack, table, mode="AccessExclusiveLock"):
    wait_until(lambda: stack.query(WAITING, [table, mode]), timeout=120, interval=0.02)


def test_no_history_is_read_or_rewritten_and_the_last_release_can_still_write(stack):
    stack.query(NOTE_INDEX_BUILDS)
    files, columns = dict(stack.query(FILES)), set(stack.query(COLUMNS))
    scans = dict(stack.query(SCANS, [GROWING]))

    stack.release()

    # A session reports its scans as it ends.
    wait_until(lambda: not stack.query(OTHER_SESSIONS))
    scanned = {
        name for name, count in stack.query(SCANS, [GROWING]) if count > scans.get(name, count)
    }
    assert scanned == MAY_BE_INDEXED
    blocking = "SELECT statement FROM built WHERE on_table ~ %s AND statement !~ 'CONCURRENTLY'"
    assert stack.query(blocking, [GROWING]) == []
    assert files.items() <= dict(stack.query(FILES)).items()
    now = set(stack.query(COLUMNS))
    assert {column[:2] for column in columns} <= {column[:2] for column in now}
    assert [
        (table, name) for table, name, required in now - columns if required and table in files
    ] == []


def test_a_transaction_that_takes_tables_in_another_order_is_no_deadlocks_victim(stack, reading):
    """The migration alters endpoints and then events. The publisher has read events already."""
    stack.manage("migrate", "webhooks", "0034")
    slow, publisher = reading("webhooks_endpoint"), reading("webhooks_event")
    release = stack.add("release", wait=False)
    wait_for_lock(stack, "webhooks_endpoint")

    with ThreadPoolExecutor() as pool:
        read = pool.submit(publisher.execute, "SELECT FROM webhooks_endpoint")
        wait_until(
            lambda: read.done() or stack.query(WAITING, ["webhooks_endpoint", "AccessShareLock"]),
            interval=0.02,
        )
        slow.connection.commit()
        read.result()

    wait_until(lambda: "webhooks_event" in release.log(), "release to say what it is waiting for")
    publisher.connection.commit()
    assert release.wait(timeout=120) == 0


def test_a_day_that_retention_left_half_dropped_is_no_obstacle(stack, reading):
    [(partition,)] = stack.query(
        "SELECT max(relname) FROM pg_stat_user_tables WHERE relname ~ 'event_[0-9]'"
    )
    reader = reading("webhooks_event")
    detach = f"ALTER TABLE webhooks_event DETACH PARTITION {partition} CONCURRENTLY"
    half_dropped = "SELECT count(*) FROM pg_inherits WHERE inhdetachpending"
    with ThreadPoolExecutor() as pool:
        pool.submit(stack.query, detach)
        try:
            wait_until(lambda: stack.query(half_dropped) == [(1,)])
        finally:
            stack.query(END_STATEMENT, [detach])
    reader.connection.commit()
    assert stack.query(half_dropped) == [(1,)]

    stack.release()

    day = f"datetime.date.fromisoformat('{partition.rpartition('_')[2]}')"
    drop = f"import datetime, webhooks.history.partitions as p; assert p.drop({day})"
    stack.manage("shell", "-c", drop)
