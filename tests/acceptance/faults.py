"""Things that go wrong with one stack's database, while other tests use the same server."""

import hmac
import json
import re
from contextlib import closing, contextmanager
from uuid import UUID

import psycopg2

from testbed import wait_until
from testbed.postgres import answers, query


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
    # PgBouncer goes on refusing until it next tries the server.
    wait_until(lambda: answers(stack.environment["DATABASE_URL"]), "the database to answer again")


@contextmanager
def key_held(stack, event):
    """Another service has called `publish()` with this event's key, and will roll back."""
    with closing(psycopg2.connect(stack.environment["DATABASE_URL"])) as holder:
        [(salt,)] = stack.query("SELECT value FROM webhooks_idsalt")
        name = "{merchant}\n{type}\n{idempotency_key}".format(**event).encode()
        id = UUID(bytes=hmac.digest(bytes(salt), name, "sha256")[:16], version=4)
        holder.cursor().execute("INSERT INTO webhooks_eventkey VALUES (%s, NULL, now())", [str(id)])
        yield


def warnings_in(log):
    """The first words of each line above INFO. Celery's warning about root is left out."""
    said = [
        line["message"] for line in map(json.loads, log.splitlines()) if line["level"] != "INFO"
    ]
    return [re.match(r"[^:\d]*", each)[0].strip() for each in said if "superuser" not in each]
