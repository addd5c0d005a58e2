"""A child changes its parent, or either of them is deleted."""

import json

import pytest
from django.utils import timezone

from testbed import Answer
from tests import dump, races
from tests.api.calls import answer, refusal
from tests.captures import predicate
from tests.marketplaces.conftest import arrived, caller_for
from tests.steps import PAYMENT, STAFF, statuses, suspend
from webhooks import endpoints, tasks
from webhooks.deliveries import former_parents, holding
from webhooks.endpoints import profiles
from webhooks.history import dead_letters, replay
from webhooks.models import Delivery, Event, FormerParent
from webhooks.support import erasure, jobs

CANCELLED = (Delivery.Status.CANCELLED, Delivery.Reason.PARENT_CHANGED)
PRIVATE = "private-4711"


def outcomes(endpoint):
    return list(endpoint.deliveries.order_by("created_at").values_list("status", "reason"))


def test_a_change_cancels_what_waits_for_the_former_parent_alone(
    ledger,
    for_children,
    endpoint,
    merchant,
    sibling,
    make_merchant,
    move,
    receiver,
    publish,
    dispatch,
):
    pending, held = for_children(), for_children("/held", enabled=False)
    for_children("/rival", rival := make_merchant("rival"))
    before = publish().id
    publish(merchant=sibling)

    move(merchant, rival)

    assert outcomes(pending) == [CANCELLED, ("PENDING", None)]
    assert outcomes(held) == [CANCELLED, ("HELD", None)]
    publish()
    dispatch()
    assert arrived(receiver, "/market") == [("sibling", "pay_2")]
    assert arrived(receiver, "/rival") == [("acme", "pay_3")]
    assert (statuses(endpoint=endpoint), statuses(endpoint=ledger)) == (
        {"DELIVERED": 2},
        {"DELIVERED": 3},
    )
    refusal(caller_for(rival).get(f"/events/{before}"), 404)


def test_a_former_parent_keeps_its_log_and_is_sent_nothing_until_the_child_is_back(
    for_children, merchant, market, parent, move, receiver, publish, dispatch
):
    endpoint = for_children()
    receiver.answer(Answer(410), Answer(200))
    id = publish().id
    dispatch()
    recover = f"/endpoints/{endpoint.id}/recover"
    today = str(timezone.now().date())

    move(merchant, None)
    between = publish().id

    [letter] = parent.results("/deliveries")
    assert answer(parent.get(f"/deliveries/{letter['id']}"))["payload"]["merchantid"] == "acme"
    assert "no longer a child" in refusal(parent.post(f"/events/{id}/redeliver"), 409)
    assert answer(parent.post(recover, since=today), 202) == {"deliveries": 0}
    assert replay.missed(endpoint).count == 0
    assert dead_letters.why_skipped(Delivery.objects.get()) == dead_letters.Skip.PARENT_CHANGED

    move(merchant, market)
    assert replay.missed(endpoint).count == 1
    assert answer(parent.post(recover, since=today), 202) == {"deliveries": 1}
    tasks.reconcile()
    dispatch()

    assert arrived(receiver, "/market") == [("acme", "pay_1")] * 2
    refusal(parent.get(f"/events/{between}"), 404)


def test_a_large_backlog_is_left_to_a_worker_and_none_of_it_is_sent_meanwhile(
    for_children, merchant, move, receiver, publish, dispatch, clock, monkeypatch
):
    monkeypatch.setattr(holding, "STEP", 2)
    pending, held = for_children(), for_children("/held", enabled=False)
    for _ in range(3):
        publish()

    move(merchant, None)
    assert statuses() == {"PENDING": 3, "HELD": 3}
    dispatch()
    assert (outcomes(pending), receiver.requests) == ([CANCELLED] * 3, [])
    tasks.reconcile()
    assert outcomes(held) == [CANCELLED] * 3

    tasks.reconcile()
    assert FormerParent.objects.get().cleared_at is None
    clock.shift(former_parents.OPEN_PUBLISHES)
    tasks.reconcile()
    assert FormerParent.objects.get().cleared_at


@pytest.mark.postgresql
@races.committing
def test_a_publish_that_commits_after_the_change_reaches_neither_parent(
    for_children, endpoint, merchant, make_merchant, move, receiver, publish, dispatch
):
    pending, held = for_children(), for_children("/held", enabled=False)
    for_children("/rival", rival := make_merchant("rival"))

    with races.uncommitted(publish) as receipt:
        move(merchant, rival)
    dispatch()
    tasks.reconcile()

    assert [request.path for request in receiver.requests] == ["/webhooks"]
    assert outcomes(pending) == outcomes(held) == [CANCELLED]
    refusal(caller_for(rival).get(f"/events/{receipt.id}"), 404)


def exported(platform, merchant_id):
    lines = platform.get(f"/merchants/{merchant_id}/export").getvalue().splitlines()
    return [json.loads(line) for line in lines]


def test_each_export_has_only_its_own_deliveries(
    platform, ledger, for_children, endpoint, market, publish, dispatch
):
    theirs = for_children()
    publish(data=PAYMENT | {"note": PRIVATE})
    publish(merchant=market)
    dispatch()

    of_child, of_parent = exported(platform, "acme"), exported(platform, "market")

    def deliveries(records):
        found = [each for each in records if each["kind"] == "delivery"]
        assert all(each["attempts"] for each in found)
        return sorted((each["endpoint_id"], each["event_merchant_id"]) for each in found)

    assert deliveries(of_child) == [(str(endpoint.id), "acme")]
    assert deliveries(of_parent) == [(str(theirs.id), "acme"), (str(theirs.id), "market")]
    assert of_child[0]["parent_id"] == "market"
    assert PRIVATE in str(of_child)
    assert PRIVATE not in str(of_parent)


@pytest.mark.parametrize("erased", ["/merchants/acme", "/events/{}/payload"])
def test_erasing_a_child_or_its_event_reaches_the_parents_copies(
    platform, ledger, for_children, sibling, receiver, publish, dispatch, erased
):
    for_children()
    for_children("/held", enabled=False, ordered=True)
    receiver.answer(Answer(302, {"Location": f"https://shop.example/{PRIVATE}"}), path="/market")
    receiver.answer(Answer(200, body=PRIVATE.encode()), Answer(200), path="/ledger")
    id = publish(data=PAYMENT | {"payment_id": PRIVATE}).id
    dispatch()
    kept = publish(merchant=sibling).id
    assert {"webhooks_attempt.error", "webhooks_delivery.first_success"} <= dump.holding(PRIVATE)

    assert platform.delete(erased.format(id)).status_code < 300
    jobs.run()

    assert dump.holding(PRIVATE) == set()
    assert not Delivery.objects.queued().filter(event=id).exists()
    assert statuses(event=kept) == {"PENDING": 2, "HELD": 1}


@pytest.mark.parametrize("erased", ["/merchants/acme", "/events/{}/payload"])
def test_erasure_reaches_the_stored_answer_to_a_parents_verify(
    platform, for_children, parent, receiver, publish, erased
):
    profiles.put(STAFF, "whole", signature_header="X-Old", body="envelope")
    suspend(endpoints.update(STAFF, for_children(), profile="whole"))
    id = publish().id
    receiver.answer(Answer(400), Answer(200, body=PRIVATE.encode()))
    assert PRIVATE in parent.send("POST", "/verify", {}, idempotency_key="k").text
    assert "webhooks_storedanswer.sealed" in dump.holding(PRIVATE)

    assert platform.delete(erased.format(id)).status_code < 300
    jobs.run()

    assert dump.holding(PRIVATE) == set()


def test_a_deleted_childs_events_stop_at_once(
    platform, ledger, for_children, receiver, publish, dispatch
):
    for_children()
    publish()

    answer(platform.delete("/merchants/acme"), 202)
    dispatch()

    assert (statuses(), receiver.requests) == ({"CANCELLED": 2}, [])


def test_erasing_a_parent_frees_its_children_and_leaves_them_whole(
    platform, for_children, make_endpoint, receiver, publish, dispatch, monkeypatch
):
    monkeypatch.setattr(erasure, "STEP", 2)
    monkeypatch.setattr(replay, "STEP", 2)
    for_children(f"/{PRIVATE}")
    for_children(filters=[predicate("payment_id", "eq", PRIVATE)])
    own, filtering = make_endpoint(), make_endpoint(filters=[predicate("amount", "lt", 1)])
    for _ in range(3):
        publish()
    dispatch()
    endpoints.disable(STAFF, own)
    publish()

    answer(platform.delete("/merchants/market"), 202)
    jobs.run()

    assert answer(platform.get("/merchants/market/erasure"))["status"] == "FINISHED"
    assert answer(platform.get("/merchants/acme"))["parent"] is None
    assert dump.holding(PRIVATE) == set()
    assert statuses() == statuses(endpoint=own) == {"DELIVERED": 3, "HELD": 1}
    assert [list(json.loads(e.exclusions)) for e in Event.objects.all()] == [
        [str(filtering.id)]
    ] * 4
