import pytest
from django.db import OperationalError

from tests import races, steps
from tests.admin.pages import last_change
from webhooks import endpoints
from webhooks.admin.display import list_url
from webhooks.admin.models import DeadLetter
from webhooks.history import dead_letters, replay
from webhooks.history.selections import Selection
from webhooks.models import BulkJob, Delivery, Event, RejectedPublish
from webhooks.support import jobs


@pytest.fixture
def kill(endpoint, receiver, dispatch, monkeypatch):
    """`kill(merchant, n)` makes n dead letters, which a job takes two at a time."""
    monkeypatch.setattr(dead_letters, "STEP", 2)

    def kill(merchant, count):
        receiver.answer(410)
        ids = steps.publish_many(merchant, count)
        dispatch()
        return ids

    return kill


def queued():
    return list(
        Delivery.objects.filter(status="PENDING").order_by("id").values_list("event", flat=True)
    )


def start():
    return jobs.start(steps.STAFF, BulkJob.Kind.DEAD_LETTERS, Selection())


def test_replay_all_gives_the_count_and_replays_those_that_match_oldest_first(
    support, kill, merchant, make_merchant, make_endpoint
):
    other = make_merchant("other")
    make_endpoint(merchant=other)
    kill(other, 2)
    events = kill(merchant, 5)
    support.press(Delivery.objects.get(event=events[0]), "replay")

    question, progress = support.replay_all(DeadLetter, "merchant=acme")
    assert "Replay 4 dead letters?" in question
    assert "1 will be skipped, because the event has been sent to the endpoint again" in question
    assert "Waiting" in progress
    jobs.run()

    assert queued() == events
    assert "4 queued to be sent 1 skipped Looked at 5 of 5" in support.open(progress.path)
    assert last_change()[:2] == ("support", "dead_letters.started")
    assert "nothing to replay" in support.open(f"{list_url(DeadLetter)}replay/?merchant=acme")
    assert support.open(DeadLetter, show="unreplayed").html.count("<tr><td>") == 2


def test_a_large_count_says_how_far_it_has_looked(support, kill, merchant, monkeypatch):
    monkeypatch.setattr(dead_letters, "MOST_COUNTED", 2)
    kill(merchant, 3)

    assert "Replay 2+ dead letters?" in support.open(f"{list_url(DeadLetter)}replay/")


def test_what_dies_after_the_count_is_left_out(support, kill, merchant):
    counted = kill(merchant, 1)
    url = f"{list_url(DeadLetter)}replay/"
    question = support.open(url)
    kill(merchant, 1)

    support.post(url, counted_at=question.hidden("counted_at"))
    jobs.run()

    assert queued() == counted


def test_a_bad_filter_replays_nothing(support, kill, merchant):
    kill(merchant, 1)

    page = support.post(f"{list_url(DeadLetter)}replay/?merchant=acmee", counted_at="2100-01-01")

    assert "No merchant has" in page
    assert not BulkJob.objects.exists()


def test_an_event_that_died_twice_is_replayed_once(kill, merchant, dispatch):
    events = kill(merchant, 3)
    start()
    jobs.run()
    dispatch()
    assert steps.statuses() == {"DEAD": 6}

    start()
    jobs.run()

    assert queued() == events


def test_a_deleted_endpoint_does_not_stop_the_others(kill, merchant, endpoint, make_endpoint):
    make_endpoint()
    events = kill(merchant, 2)
    endpoints.delete(steps.OWNER, endpoint)

    start()
    jobs.run()

    assert queued() == events


def interrupt_second_step(monkeypatch, error):
    real, calls = replay.queue_wanted, []

    def queue_then_fail(*arguments):
        calls.append(real(*arguments))
        if len(calls) == 2:
            raise error
        return calls[-1]

    monkeypatch.setattr(replay, "queue_wanted", queue_then_fail)


def test_a_job_shows_its_progress_and_carries_on_after_a_crash(
    support, kill, merchant, monkeypatch
):
    events, job = kill(merchant, 5), start()
    interrupt_second_step(monkeypatch, OperationalError())

    with pytest.raises(OperationalError):
        jobs.run()
    assert "Looked at 2 of 5" in support.open(job)
    jobs.run()

    assert "5 queued to be sent" in support.open(job)
    assert queued() == events


def test_a_job_that_hits_a_bug_fails_and_is_not_run_for_ever(support, kill, merchant, monkeypatch):
    events, job = kill(merchant, 5), start()
    interrupt_second_step(monkeypatch, ZeroDivisionError())

    jobs.run()
    jobs.run()

    assert "A fault on our side" in support.open(job)
    assert queued() == events[:2]


def test_a_stopped_job_does_no_more(support, kill, merchant):
    kill(merchant, 3)
    job = start()

    assert "Stopped" in support.press(job, "stop")
    jobs.run()

    assert queued() == []
    assert "already ended" in support.press(job, "stop")


@races.committing
def test_two_workers_share_a_job_without_repeating_a_step(kill, merchant):
    events, job = kill(merchant, 9), start()

    races.at_once(jobs.run, jobs.run)

    job.refresh_from_db()
    assert (job.status, job.examined, job.sent) == ("FINISHED", 9, 9)
    assert queued() == events


def test_a_rejected_publish_is_replayed_once_its_cause_is_gone(operations, reject, make_merchant):
    rejected = reject("task-1")
    assert "refused again. merchant: there is no merchant" in operations.press(rejected, "replay")

    make_merchant("newcomer")
    assert "accepted as this event" in operations.press(rejected, "replay")
    assert "replayed already" in operations.press(rejected, "replay")

    assert Event.objects.get().idempotency_key == "task-1"
    assert last_change() == ("operations", "rejected_publish.replayed", "task-1[0]")


def test_replaying_all_rejected_publishes_keeps_those_refused_again(
    operations, reject, make_merchant
):
    for task_id, merchant in (("a", "new-1"), ("b", "new-2"), ("c", "new-1"), ("d", "other")):
        reject(task_id, merchant)
    make_merchant("new-1")
    make_merchant("other")

    question, progress = operations.replay_all(RejectedPublish, "reason=NEW-")
    jobs.run()

    assert "Replay 3 rejected publishes?" in question
    assert "2 queued to be sent 1 refused again" in operations.open(progress.path)
    waiting = RejectedPublish.objects.filter(replayed_at=None)
    assert sorted(waiting.values_list("task_id", flat=True)) == ["b", "d"]
