"""A confirmation says what will happen, and no more than that happens."""

import pytest

from tests import steps
from webhooks import endpoints, formats
from webhooks.admin.display import list_url, url_of
from webhooks.admin.models import DeadLetter
from webhooks.catalogue import editing
from webhooks.deliveries import stops
from webhooks.history import dead_letters, replay, replay_marks
from webhooks.models import BulkJob, DataFormat, Delivery, Endpoint, Event
from webhooks.operations import housekeeping
from webhooks.support import jobs

REPLAY = f"{list_url(DeadLetter)}replay/"


@pytest.fixture
def kill(merchant, endpoint, receiver, dispatch):
    """`kill(n)` publishes n events, and every delivery that is due dies."""

    def kill(count=0):
        receiver.answer(410)
        ids = steps.publish_many(merchant, count) if count else []
        dispatch()
        return [Event.objects.get(id=id) for id in ids]

    return kill


def replays():
    return Delivery.objects.filter(trigger="recovery").count()


def marked():
    return Delivery.objects.filter(replayed=True).count()


@pytest.mark.parametrize("by_format_2", [False, True])
def test_replayed_letters_do_not_use_up_the_count(support, kill, monkeypatch, by_format_2):
    monkeypatch.setattr(dead_letters, "MOST_COUNTED", 3)
    monkeypatch.setattr(dead_letters, "_PREVIEW_STEP", 2)
    for event in kill(7)[:5]:
        replay.redeliver(steps.STAFF, event)
    assert marked() == 5
    if by_format_2:
        Delivery.objects.update(replayed=False)

    question = support.open(REPLAY)

    assert "Replay 2 dead letters?" in question
    assert "5 will be skipped, because the event has been sent" in question
    assert "2 not replayed" in support.open("/admin/")
    question.submit()
    jobs.run()
    assert (replays(), marked()) == (2, 2 if by_format_2 else 7)


def test_the_backfill_waits_for_the_upgrade_and_marks_only_the_replayed(kill, monkeypatch):
    monkeypatch.setattr(replay_marks, "STEP", 2)
    events = kill(7)
    for event in events[1:]:
        replay.redeliver(steps.STAFF, event)
    Delivery.objects.update(replayed=False)
    DataFormat.objects.create(number=2)

    housekeeping.tidy()
    assert marked() == 0
    formats.raise_to_newest()
    housekeeping.tidy()

    assert [
        each.event for each in Delivery.objects.filter(status="DEAD", replayed=False)
    ] == events[:1]
    assert marked() == 6


def test_a_delivery_that_dies_after_its_redelivery_was_made_counts_as_replayed(
    support, endpoint, publish, kill
):
    replay.redeliver(steps.STAFF, Event.objects.get(id=publish().id))
    kill()

    assert "1 not replayed" in support.open("/admin/")
    assert "Replay 1 dead letter?" in support.open(REPLAY)


@pytest.mark.parametrize("action", ["replay", "recover"])
def test_what_was_pending_at_the_count_and_has_died_since_is_not_sent(
    support, kill, merchant, endpoint, action
):
    kill(2)
    steps.publish_many(merchant, 4)
    question = support.open(REPLAY if action == "replay" else url_of(endpoint, action))
    assert f"{action.capitalize()} 2 " in question

    question.submit()
    kill()
    jobs.run()

    assert replays() == 2


@pytest.mark.parametrize("action", ["replay", "recover"])
def test_a_count_that_has_grown_is_shown_first(support, kill, endpoint, publish, action):
    kill(1)
    publish(type="payment.failed")
    kill()
    endpoints.update(steps.STAFF, endpoint, events=["payment.captured"])
    question = support.open(REPLAY if action == "replay" else url_of(endpoint, action))
    endpoints.update(steps.STAFF, endpoint, events=["*"])

    again = question.submit()
    jobs.run()

    assert (f"{action.capitalize()} 2 " in again, replays()) == (True, 0)
    again.submit()
    jobs.run()
    assert replays() == 2


def test_a_recovery_is_counted_past_the_events_that_were_delivered(
    support, merchant, endpoint, dispatch, kill, monkeypatch
):
    monkeypatch.setattr(replay, "MOST_COUNTED", 2)
    monkeypatch.setattr(replay, "STEP", 2)
    steps.publish_many(merchant, 5)
    dispatch()
    kill(1)
    since = f"{Event.objects.earliest('accepted_at').accepted_at:%Y-%m-%d}"
    form = support.open(url_of(endpoint, "recover"))

    assert "Recover 1 event" in form.submit(since=since)
    monkeypatch.setattr(replay, "MOST_SEARCHED", 3)
    assert "Recover the whole range" in form.submit(since=since)


def test_each_way_to_send_again_says_beforehand_that_it_will_be_held(support, kill, endpoint):
    [event, _] = kill(2)
    letter = event.deliveries.get()
    steps.suspend(endpoint)

    for where in (REPLAY, letter, url_of(letter, "redeliver"), url_of(event, "redeliver")):
        assert "will be held, because the endpoint is suspended" in support.open(where)


def test_a_stop_on_one_type_is_named_too(support, kill):
    [event] = kill(1)
    question = support.open(url_of(event, "redeliver"))
    stops.create(steps.STAFF, "Wrong amounts", type=event.type)

    assert "1 will be held by the platform" in support.open(REPLAY)
    again = question.submit()
    assert "this has changed since you opened it" in again
    assert "will be held by the platform" in again
    assert event.deliveries.count() == 1


def test_a_recovered_dead_letter_says_so(support, kill, receiver, dispatch):
    [event] = kill(1)
    letter = event.deliveries.get()
    receiver.answer(200)
    support.press(letter, "replay")
    dispatch()

    for page in (support.open(letter), support.open(event)):
        assert "sent again, and has been delivered" in page
        assert "gave up" not in page


def test_a_second_disable_and_a_stale_enable_are_conflicts(operations, endpoint):
    first, second = (operations.open(url_of(endpoint, "disable")) for _ in range(2))
    first.submit(reason="Fraud check")
    stale_enable = operations.open(url_of(endpoint, "enable"))

    conflict = second.submit(reason="Moving house")

    assert "Someone else has changed this" in conflict
    assert "Fraud check" in conflict
    assert Endpoint.objects.get().disabled_reason == "Fraud check"
    conflict.submit()
    again = stale_enable.submit()
    assert "Moving house" in again
    assert not Endpoint.objects.get().enabled
    again.submit()
    assert Endpoint.objects.get().enabled


def test_a_draft_that_was_edited_meanwhile_is_not_made_live_unseen(operations):
    def put(field):
        content = {"schema": {"type": "object", "properties": {field: {}}}, "example": {}}
        return editing.put(steps.STAFF, "refund.made", 1, live=False, description="A", **content)[0]

    question = operations.open(url_of(put("amount"), "make_live"))
    put("total")

    again = question.submit()

    assert "has changed since you opened it" in again
    assert "This version is live" in again.submit()


def test_verifying_all_leaves_out_those_suspended_since(
    support, endpoint, make_endpoint, monkeypatch
):
    monkeypatch.setattr("webhooks.admin.bulk_verification.MOST_TO_TICK", 0)
    steps.suspend(endpoint)
    question = support.open(f"{list_url(Endpoint)}verify/")
    steps.suspend(make_endpoint())

    assert "Waiting" in question.submit()
    assert BulkJob.objects.get().total == 1
