"""Things that go wrong with one stack's database, while other tests use the same server."""

from contextlib import closing, contextmanager

import psycopg2

from testbed.postgres import query


@contextmanager
def database_away(postgres, stack):
    name = stack.environment["DATABASE_URL"].rpartition("/")[2]
    query(postgres.url(), f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    try:
        cut = "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = %s"
        query(postgres.url(), cut, [name])
        yield
    finally:
        query(postgres.url(), f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")


@contextmanager
def key_held(stack, event):
    """Another service has called `publish()` with this event's key, and will roll back."""
    with closing(psycopg2.connect(stack.environment["DATABASE_URL"])) as holder:
        holder.cursor().execute(
            "INSERT INTO webhooks_event"
            " (id, merchant_id, type, idempotency_key, version, accepted_at, test, fanout, body)"
            " VALUES (gen_random_uuid(), %(merchant)s, %(type)s, %(idempotency_key)s,"
            " 1, now(), false, 0, '')",
            event,
        )
        yield
