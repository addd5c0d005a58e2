"""A dispatcher finds whatever has been committed since it last looked, with no audit."""

import threading
from contextlib import closing, contextmanager

import pytest
from django.db import connection
from django.db.models import F

from testbed import wait_until
from tests import races
from tests.dispatching import AtOnce, Dispatch
from tests.steps import OWNER, publish_many, statuses
from webhooks import endpoints
from webhooks.deliveries import heads
from webhooks.dispatch import commits, head_reader, loop
from webhooks.history import replay
from webhooks.models import Delivery, Event, StampCounter, Tally
from webhooks.support import retrying


@pytest.fixture
def dispatch(dispatch, endpoint):
    """It has already read the heads of the queues."""
    dispatch()
    return dispatch


def missed():
    return sum(
        Tally.objects.filter(metric=Tally.Metric.UNANNOUNCED).values_list("count", flat=True)
    )


@pytest.mark.postgresql
@races.committing
def test_a_slow_commit_is_found_after_later_ones(receiver, publish, dispatch):
    with races.uncommitted(publish) as slow:
        quick = [str(publish().id) for _ in range(2) if not dispatch()]
        dispatch()
        assert [request.event_id for request in receiver.requests] == quick

    dispatch()

    assert [request.event_id for request in receiver.requests] == [*quick, str(slow.id)]


@races.committing
def test_it_finds_publishes_replays_releases_and_early_retries(
    endpoint, receiver, publish, dispatch
):
    receiver.answer(500, 200)
    publish()
    dispatch()
    retrying.retry_now(OWNER, Delivery.objects.get())
    dispatch()
    replay.redeliver(OWNER, Event.objects.get())
    dispatch()
    endpoints.disable(OWNER, endpoint)
    publish()
    dispatch()
    endpoints.enable(OWNER, endpoint)

    dispatch()

    assert (statuses(), len(receiver.requests)) == ({"DELIVERED": 3}, 4)


def test_a_commit_too_large_for_one_look_is_sent_whole(merchant, receiver, dispatch, monkeypatch):
    monkeypatch.setattr(commits, "MOST_ROWS", 5)
    publish_many(merchant, 30)

    dispatch()

    assert (statuses(), len(receiver.requests), missed()) == ({"DELIVERED": 30}, 30, 0)


def test_the_audit_finds_and_counts_what_has_no_stamp(endpoint, publish, dispatching, monkeypatch):
    monkeypatch.setattr(head_reader, "AUDIT_SECONDS", 0)
    dispatch = Dispatch()
    dispatch()
    publish()
    dispatch()
    assert (statuses(), missed()) == ({"DELIVERED": 1}, 0)
    publish()
    Delivery.objects.update(stamp=None)

    dispatch()
    dispatch.close()

    assert (statuses(), missed()) == ({"DELIVERED": 2}, 1)


def test_the_audit_does_not_count_what_was_sent_while_it_read(
    endpoint, receiver, publish, dispatching, monkeypatch
):
    monkeypatch.setattr(head_reader, "AUDIT_SECONDS", 0)
    publish()
    outdated = heads.read()
    with closing(Dispatch()) as dispatch:
        dispatch()
        monkeypatch.setattr(heads, "read", lambda held: outdated)

        dispatch()

    assert (len(receiver.requests), missed()) == (1, 0)


@contextmanager
def a_run_with_a_slow_read_of_the_heads(monkeypatch):
    """The read sees what there was before the block, and returns when the block ends."""
    read, has_read, may_return = heads.read, threading.Event(), threading.Event()

    def slowly(held):
        rows = read(held)
        has_read.set()
        may_return.wait(120)
        return rows

    monkeypatch.setattr(heads, "read", slowly)
    with closing(loop.Loop(AtOnce())) as dispatcher:
        run = races.elsewhere(dispatcher.run)
        try:
            assert has_read.wait(30)
            yield run
        finally:
            may_return.set()
            run.result(30)


@pytest.mark.postgresql
@races.committing
def test_a_slow_read_of_the_heads_holds_up_no_new_event(
    endpoint, receiver, publish, dispatching, monkeypatch
):
    waiting = publish()

    with a_run_with_a_slow_read_of_the_heads(monkeypatch):
        new = publish()
        wait_until(lambda: receiver.requests)

    assert [request.event_id for request in receiver.requests] == [str(new.id), str(waiting.id)]


@pytest.mark.postgresql
@races.committing
def test_a_retry_that_is_scheduled_during_a_read_of_the_heads_is_kept(
    endpoint, receiver, publish, dispatching, monkeypatch
):
    receiver.answer(500)

    with a_run_with_a_slow_read_of_the_heads(monkeypatch) as run:
        publish()
        wait_until(Delivery.objects.filter(attempt_count=1).exists)

    assert run.result() == Delivery.objects.get().due_at


def test_stamps_that_go_back_lose_nothing(publish, dispatch):
    for _ in range(5):
        publish()
        dispatch()
    if connection.vendor == "postgresql":
        connection.cursor().execute("SELECT setval('statements', 3)")
    StampCounter.objects.update(value=F("value") - 4)
    publish()

    dispatch()

    assert statuses() == {"DELIVERED": 6}
