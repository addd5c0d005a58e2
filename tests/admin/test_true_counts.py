"""A figure, its list, the confirmation and the action agree."""

import re

import pytest

from tests import steps
from tests.admin.pages import order
from webhooks import endpoints
from webhooks.admin.display import list_url, url_of
from webhooks.admin.models import DeadLetter
from webhooks.admin.site import desk
from webhooks.models import Attempt, Delivery, Event, Heartbeat
from webhooks.reporting import heartbeats
from webhooks.support import jobs
from webhooks.support.wording import endpoint_name


def total_of(page):
    return re.search(r"([\d,]+\+?) in all", page.text)[1]


@pytest.fixture
def eight_dead(endpoint, receiver, publish, dispatch):
    receiver.answer(404)
    for number in range(8):
        publish("payment.failed" if number < 3 else "payment.captured", order(str(number)))
    dispatch()


@pytest.mark.parametrize(
    "change",
    [
        {"events": ["payment.captured"]},
        {"filters": [{"field": "order_id", "op": "not_in", "value": ["0", "1", "2"]}]},
    ],
)
def test_replay_all_sends_what_it_counted_and_says_why_not_the_rest(
    support, eight_dead, endpoint, change
):
    endpoints.update(steps.OWNER, endpoint, **change)
    dropped = Delivery.objects.filter(event__type="payment.failed").first()

    question, _ = support.replay_all(DeadLetter)
    jobs.run()

    assert "Replay 5 dead letters?" in question
    assert "3 will be skipped, because the endpoint's types or filters" in question
    assert "cannot be replayed, because the endpoint's types" in support.open(dropped)
    assert "cannot be replayed" in support.press(dropped, "replay")
    assert steps.statuses() == {"DEAD": 8, "PENDING": 5}


def test_a_deleted_endpoints_dead_letters_are_not_offered(support, eight_dead, endpoint):
    endpoints.delete(steps.OWNER, endpoint)

    question = support.open(f"{list_url(DeadLetter)}replay/")

    assert "nothing to replay" in question
    assert "8 will be skipped, because the endpoint has been deleted" in question
    assert "Not replayed Endpoint" not in support.open(DeadLetter)


def test_a_failed_redelivery_of_a_delivered_event_can_be_replayed(
    support, attempted, receiver, dispatch
):
    delivered = attempted(200)
    receiver.answer(404)
    support.press(delivered, "redeliver")
    dispatch()

    assert '<span class="badge bad">Not replayed' in support.open(DeadLetter).html
    assert "This new delivery replays it" in support.press(
        Delivery.objects.get(status="DEAD"), "replay"
    )


def test_the_front_pages_totals_are_their_lists_after_a_long_hold(
    log_in, endpoint, merchant, attempted, receiver, dispatch, clock, monkeypatch
):
    for model in (Delivery, Attempt):
        monkeypatch.setattr(desk.get_model_admin(model), "list_per_page", 2)
    attempted(200)
    endpoints.disable(steps.STAFF, endpoint)
    steps.publish_many(merchant, 5)
    clock.shift(2 * 3600)
    endpoints.enable(steps.STAFF, endpoint)
    dispatch()
    for number in range(3):
        attempted(404, str(number))
    viewer = log_in("viewer")

    page = viewer.open("/admin/")

    assert "5 delivered 3 failed attempts" in page
    for link, count in (("delivered_since=", 5), ("attempt/?since=", 3)):
        url, rows = page.links(link)[0], 0
        while url:
            listed = viewer.open(url)
            assert total_of(listed) == str(count)
            rows += listed.html.count("<tr><td>")
            url = next((listed.path + older for older in listed.links("after=")), None)
        assert rows == count


@pytest.mark.parametrize(
    ("model", "query", "total"),
    [
        (Event, {}, "8"),
        (Event, {"merchant": "acme", "type": "payment.failed"}, "3"),
        (Delivery, {}, "8"),
        (Delivery, {"merchant": "acme", "status": "DEAD"}, "8"),
        (DeadLetter, {}, "8"),
        (DeadLetter, {"show": "unreplayed"}, "8"),
    ],
)
def test_a_list_of_several_pages_gives_its_total(
    viewer, eight_dead, monkeypatch, model, query, total
):
    monkeypatch.setattr(desk.get_model_admin(model), "list_per_page", 2)

    assert total_of(viewer.open(model, **query)) == total


def test_what_is_queued_for_a_suspended_endpoint_is_said_to_be_held(support, eight_dead, endpoint):
    steps.suspend(endpoint)
    first = Delivery.objects.first()
    held = "held, because the endpoint is suspended"

    one = support.press(first, "replay")
    _, job = support.replay_all(DeadLetter)
    jobs.run()

    job = support.open(job.path)
    assert f"It is {held}" in one
    assert f"7 for {endpoint_name(endpoint)} are {held}" in job
    assert url_of(endpoint) in set(one.links()) & set(job.links())
    assert "Held, for the reason below: 1" in support.press(first.event, "redeliver")


def test_verifying_a_disabled_endpoint_says_that_it_stays_held(support, endpoint):
    endpoints.disable(steps.STAFF, endpoint)

    assert "stay held, because the endpoint is disabled" in support.press(endpoint, "verify")


def test_a_process_that_stopped_in_good_order_is_gone(viewer, monkeypatch):
    for process in ("host:1", "host:2"):
        monkeypatch.setattr(heartbeats, "_next_pulse", {})
        monkeypatch.setattr(heartbeats, "this_process", process.__str__)
        heartbeats.pulse(heartbeats.DISPATCHER)
    assert "Dispatcher alive \N{MULTIPLICATION SIGN}2" in viewer.open("/admin/")

    heartbeats.sign_off()
    heartbeats.pulse(heartbeats.DISPATCHER)

    assert "Dispatcher alive Worker" in viewer.open("/admin/")
    assert total_of(viewer.open(Heartbeat)) == "1"
