"""A withdrawal at the same time as something else that touches its events."""

import threading
from datetime import timedelta
from functools import partial

import pytest
from django.utils import timezone

from testbed import Answer, wait_until
from tests import races, steps
from tests.erasure.test_races import ADDITIONS, stored  # noqa: F401
from tests.withdrawals.steps import recipients, start, withdraw, withdrawn
from webhooks import endpoints
from webhooks.contract.refusals import Conflict
from webhooks.health import attempt_refunds
from webhooks.history import feed
from webhooks.models import Delivery, EndpointState, Event, Miss, Outage
from webhooks.support import jobs, withdrawal_job, withdrawals

pytestmark = [pytest.mark.postgresql, races.committing]


def refund(event):
    """What the end of our own outage does to a delivery that died in it."""
    dead, now = Delivery.objects.get(), timezone.now()
    Outage.objects.create(started_at=now, detected_at=now, ended_at=now, merchants=20)
    EndpointState.objects.update(last_unanswered_at=now)
    times = {"started_at": now, "finished_at": now, "day": dead.day}
    dead.attempts.create(endpoint=dead.endpoint, number=dead.attempt_count, outcome="dns", **times)
    attempt_refunds.give_back()


REVIVALS = {name: add for name, add in ADDITIONS.items() if name != "rejected copy"} | {
    "refund": refund
}


@pytest.fixture
def take_steps(monkeypatch):
    """Gives the job more steps than it needs, and returns it as it then is."""
    monkeypatch.setattr(jobs, "TURN_SECONDS", 0)

    def take_steps(withdrawal):
        for _ in range(6):
            jobs.run()
        return withdrawals.find(withdrawal.id)

    return take_steps


@pytest.mark.parametrize("revive", REVIVALS.values(), ids=REVIVALS)
def test_it_comes_back_for_what_was_being_queued(stored, revive, take_steps):  # noqa: F811
    started = start(stored.id)
    with races.uncommitted(partial(revive, stored)):
        assert not take_steps(started).job.finished_at

    done = take_steps(started)

    assert (done.job.status, done.cancelled > 0) == ("FINISHED", True)
    assert (Delivery.objects.queued().count(), Miss.objects.count()) == (0, 0)


@pytest.mark.parametrize("revive", REVIVALS.values(), ids=REVIVALS)
def test_what_comes_during_a_step_queues_nothing(stored, revive):  # noqa: F811
    started = start(stored.id)
    with races.uncommitted(partial(withdrawal_job.run_step, started, "")):
        revival = races.elsewhere(partial(revive, stored))
        races.wait_for_a_blocked_connection()

    refusal = revival.exception(30)
    assert refusal is None or (isinstance(refusal, Conflict) and "withdrawn" in str(refusal))
    assert steps.statuses() == {"DEAD": 1}


def test_a_release_holds_up_only_its_own_events(endpoint, publish, make_merchant, take_steps):
    steps.suspend(endpoint)
    held, other = publish().id, publish(merchant=make_merchant("other")).id

    def release():
        with endpoints.changing(endpoint):
            endpoint.suspended_at = None

    started = start()
    with races.uncommitted(release):
        assert not take_steps(started).job.finished_at
        assert withdrawn() == {other}

    assert take_steps(started).job.status == "FINISHED"
    assert (withdrawn(), steps.statuses()) == ({held, other}, {"CANCELLED": 1})


@pytest.mark.parametrize("key", [None, "k"])
def test_it_waits_for_a_publish_that_commits_inside_its_range(endpoint, publish, take_steps, key):
    with races.uncommitted(partial(publish, idempotency_key=key)) as late:
        early = publish().id
        started = start()
        assert withdrawal_job.waits_for_publishes(take_steps(started))
        assert withdrawn() == {early}

    job = take_steps(started).job

    assert (job.status, job.total, job.examined) == ("FINISHED", 2, 2)
    assert (withdrawn(), steps.statuses()) == ({early, late.id}, {"CANCELLED": 2})


def test_it_waits_for_a_publish_that_has_only_read_its_clock(publish, take_steps, monkeypatch):
    monkeypatch.setattr(withdrawal_job, "PUBLISHING_LAG", timedelta(minutes=1))
    started = start()
    assert not take_steps(started).job.finished_at

    late = publish().id
    Event.objects.update(accepted_at=timezone.now() - timedelta(minutes=1))
    monkeypatch.setattr(withdrawal_job, "PUBLISHING_LAG", timedelta(0))

    assert (take_steps(started).job.status, withdrawn()) == ("FINISHED", {late})


def test_it_waits_for_no_other_transaction(publish, make_merchant, take_steps):
    publish()
    with races.uncommitted(partial(make_merchant, "slow")):
        assert take_steps(start()).job.status == "FINISHED"


def test_a_poll_that_waited_for_it_is_not_listed_as_a_reader(merchant, publish):
    publish()
    started = start()
    with races.uncommitted(partial(withdrawal_job.run_step, started, "")):
        poll = races.elsewhere(lambda: feed.read("acme", feed.start_at("acme", None), 10, {}))
        races.wait_for_a_blocked_connection()
    jobs.run()

    assert (poll.result(30).entries, recipients(started)) == ([], [])


@pytest.mark.parametrize(
    ("status", "ends", "how"), [(200, "DELIVERED", "delivered"), (503, "CANCELLED", "attempted")]
)
@pytest.mark.usefixtures("long_attempts")
def test_an_answer_in_flight_is_recorded_and_listed(
    endpoint, receiver, publish, dispatch, status, ends, how
):
    gate = threading.Event()
    receiver.answer(Answer(status, gate=gate))
    wrong = publish().id
    sending = races.elsewhere(dispatch)
    wait_until(lambda: receiver.requests)

    withdrawal = withdraw()
    assert (steps.statuses(), recipients(withdrawal)) == ({"CANCELLED": 1}, [])
    gate.set()
    sending.result(30)

    assert (steps.statuses(), recipients(withdrawal)) == ({ends: 1}, [(str(wrong), how)])
