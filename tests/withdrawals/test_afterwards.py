"""Nothing sends a withdrawn event again, and whoever tries is told why."""

from uuid import UUID

import pytest
from django.utils import timezone

from testbed import Answer
from tests import steps
from tests.api.calls import answer, event, refusal
from tests.withdrawals.steps import REASON, last_hour, recipients, withdraw
from webhooks import endpoints, tasks
from webhooks.contract.refusals import Conflict
from webhooks.history import dead_letters, replay
from webhooks.history.selections import Selection
from webhooks.models import Delivery, RejectedPublish
from webhooks.operations import service_status
from webhooks.publishing import task_intake
from webhooks.support import jobs, merchant_recovery


@pytest.fixture
def dead_letter(endpoint, receiver, publish, dispatch):
    """The dead letter of a withdrawn event. There is one of a good event too."""
    receiver.answer(Answer(404))
    wrong, _ = publish().id, publish()
    dispatch()
    withdraw(wrong)
    return Delivery.objects.get(event=wrong)


def test_a_merchant_sees_that_it_is_withdrawn_but_not_why(shop, endpoint, publish):
    wrong = publish().id
    withdraw()

    shown, [delivery] = answer(shop.get(f"/events/{wrong}")), shop.results("/deliveries")

    assert shown["withdrawn_at"]
    assert shown["payload"]["id"] == str(wrong)
    assert (delivery["status"], delivery["reason"]) == ("CANCELLED", "withdrawn")
    assert REASON not in str([shown, delivery])


@pytest.mark.parametrize("polled_before", [False, True])
def test_the_feed_leaves_it_out_and_skips_nothing_else(shop, publish, polled_before):
    first, wrong, last = (str(publish().id) for _ in range(3))
    if polled_before:
        assert shop.ids("/feed") == [first, wrong, last]
    withdrawal = withdraw(UUID(wrong))

    page = answer(shop.get("/feed", limit=1))
    rest = shop.ids("/feed", cursor=page["cursor"])

    assert (page["results"][0]["id"], rest) == (first, [last])
    assert recipients(withdrawal) == [(wrong, "feed")] * polled_before


def test_the_metrics_count_it(client, platform, make_endpoint, publish):
    make_endpoint(), make_endpoint()
    publish()
    withdraw()

    metrics = client.get("/metrics", headers={"authorization": f"Bearer {platform.token}"}).text

    assert "webhooks_events_withdrawn_total 1.0" in metrics
    assert "webhooks_deliveries_withdrawn_total 2.0" in metrics


def test_a_cancelled_delivery_says_why(owner, endpoint, publish):
    publish()
    withdraw()

    assert "The platform withdrew the event" in owner.open("delivery", Delivery.objects.get())


def test_the_portal_says_so_and_offers_no_resending(owner, endpoint, dead_letter):
    for page in (owner.open("event", dead_letter.event), owner.open("delivery", dead_letter)):
        assert "Do not act on it" in page
        assert "Redeliver" not in page
        assert REASON not in page
    assert owner.open("events").text.count("Withdrawn") == 1
    counted = owner.open("recover", endpoint).submit(since=last_hour()["since"])
    for page in (counted, counted.submit()):
        assert "skips what the platform has withdrawn: 1 event" in page


def test_what_was_held_is_not_released(endpoint, receiver, publish, dispatch):
    steps.suspend(endpoint)
    wrong, good = publish().id, publish().id
    withdraw(wrong)

    with endpoints.changing(endpoint):
        endpoint.suspended_at = None
    dispatch()

    assert [request.json()["id"] for request in receiver.requests] == [str(good)]


def test_the_next_event_of_an_ordered_subject_goes_out(
    make_endpoint, receiver, publish, dispatch, monkeypatch
):
    make_endpoint(ordered=True)
    receiver.answer(Answer(503))
    wrong, good = publish(subject="cart").id, publish(subject="cart").id
    dispatch()
    receiver.answer(Answer(200))
    woken = []
    monkeypatch.setattr(jobs.wakeups, "after_commit", woken.append)

    withdraw(wrong)
    assert woken[-1] == tasks.reconcile.name
    tasks.reconcile()
    dispatch()

    assert [request.json()["id"] for request in receiver.requests] == [str(wrong), str(good)]


def test_its_dead_letter_is_no_longer_one_to_replay(platform, dead_letter):
    [other] = platform.ids("/dead-letters")

    assert other != str(dead_letter.id)
    assert service_status.unreplayed_dead_letters() == 1


def test_a_merchants_export_does_not_give_the_reason(platform, publish):
    publish()
    answer(platform.post("/withdrawals", **last_hour(merchant="acme", reason=REASON)), 202)
    jobs.run()

    export = b"".join(platform.get("/merchants/acme/export").streaming_content).decode()

    assert '"withdrawn_at":"2' in export
    assert REASON not in export


def test_a_redelivery_is_refused(shop, dead_letter):
    assert "withdrawn" in refusal(shop.post(f"/events/{dead_letter.event_id}/redeliver"), 409)


def test_a_recovery_skips_it(shop, endpoint, dead_letter):
    assert replay.missed(endpoint).count == 1

    recovered = shop.post(f"/endpoints/{endpoint.id}/recover", **last_hour())

    assert answer(recovered, 202) == {"deliveries": 1, "withdrawn": 1}
    assert steps.statuses(event=dead_letter.event_id) == {"DEAD": 1}


def test_a_recovery_by_a_job_skips_it(shop, endpoint, dead_letter, monkeypatch):
    monkeypatch.setattr(merchant_recovery, "MOST_AT_ONCE", 1)
    started = answer(shop.post(f"/endpoints/{endpoint.id}/recover", **last_hour()), 202)
    jobs.run()

    job = answer(shop.get(f"/jobs/{started['job']['id']}"))

    assert (job["status"], job["deliveries"], job["withdrawn"]) == ("FINISHED", 1, 1)


def test_a_replay_of_dead_letters_skips_it(dead_letter):
    selection = Selection(until=timezone.now())
    assert dead_letters.preview(selection).skipped == {dead_letters.Skip.WITHDRAWN: 1}
    with pytest.raises(Conflict, match="withdrawn"):
        dead_letters.replay_one(steps.STAFF, dead_letter)

    job = jobs.start(steps.STAFF, "dead_letters", selection)
    jobs.run()

    job.refresh_from_db()
    assert (job.examined, job.sent, job.withdrawn) == (2, 1, 1)


@pytest.mark.parametrize("data", [steps.PAYMENT, steps.PAYMENT | {"amount": 1}])
@pytest.mark.parametrize("field", ["idempotency_key", "id"])
def test_publishing_it_again_is_refused(platform, endpoint, field, data):
    same = {field: "6f1c2a9e-3b4d-4c5e-8f70-1a2b3c4d5e6f"}
    answer(platform.post("/events", **event(data=steps.PAYMENT, **same)), 202)
    withdraw()

    assert "withdrawn" in refusal(platform.post("/events", **event(data=data, **same)), 409, field)
    task_intake.accept_one("task", (), event(data=data, **same))
    assert "withdrawn" in RejectedPublish.objects.get().reason
    assert steps.statuses() == {"CANCELLED": 1}
