"""A real dispatcher, run by the test's own thread."""

import math
import time
from concurrent.futures import Executor, Future
from contextlib import closing
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

# Work this close is waited for, as when a rate limit spaces requests.
NEARLY_DUE = timedelta(seconds=0.2)

# A test's transaction never commits, so there each statement stands for a transaction of its own.
_EACH_STATEMENT_COMMITS = """
CREATE SEQUENCE statements;
CREATE FUNCTION public.pg_current_xact_id() RETURNS xid8 LANGUAGE sql
    AS $$ SELECT nextval('statements')::text::xid8 $$;
CREATE FUNCTION public.pg_current_snapshot() RETURNS pg_snapshot LANGUAGE sql
    AS $$ SELECT format('%1$s:%1$s:', nextval('statements'))::pg_snapshot $$;
SET LOCAL search_path = public, pg_catalog;
"""


class AtOnce(Executor):
    """Works in the caller's thread, since no other sees into the test's transaction."""

    def submit(self, work, *arguments):
        future = Future()
        try:
            future.set_result(work(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future


class Dispatch:
    """Call it to send until nothing is due or in flight. It returns the next due time."""

    def __init__(self, recording=None):
        from webhooks.deliveries import heads
        from webhooks.dispatch.loop import Loop

        self.loop = Loop(
            recording or AtOnce(), read_heads=lambda held: AtOnce().submit(heads.read, held)
        )

    def __call__(self):
        self.loop.next_tick = -math.inf
        due_at = self.loop.run()
        while due_at and due_at < (now := timezone.now()) + NEARLY_DUE:
            time.sleep(0.0001)
            if timezone.now() == now:
                break  # The clock is frozen.
            due_at = self.loop.run(linger=NEARLY_DUE.total_seconds())
        return due_at

    def close(self):
        self.loop.close()


@pytest.fixture
def dispatching(db, loopback, monkeypatch):
    """Makes dispatchers gather nothing, so that tests do not wait."""
    from webhooks.deliveries import stop_watch
    from webhooks.dispatch import lease, loop, recorder

    monkeypatch.setattr(loop, "CATCH_UP_SECONDS", 0.001)
    monkeypatch.setattr(recorder, "GATHER_SECONDS", 0.001)
    monkeypatch.setattr(recorder, "REVIEW_SECONDS", 0)
    # On a busy machine, recording in the loop's own thread can look like a stalled dispatcher.
    monkeypatch.setattr(stop_watch, "TAKES_EFFECT_SECONDS", 30)
    monkeypatch.setattr(lease, "ATTEMPT_SECONDS", 0)
    if connection.vendor == "postgresql" and connection.in_atomic_block:
        with connection.cursor() as cursor:
            cursor.execute(_EACH_STATEMENT_COMMITS)


@pytest.fixture
def dispatch(dispatching):
    with closing(Dispatch()) as dispatch:
        yield dispatch
