"""What a parent's endpoints are sent, through a real dispatcher."""

import json

import pytest
from django.utils import timezone

from merchants import accounts, audit
from merchants.models import PLATFORM
from testbed import Answer
from tests import steps
from tests.api.calls import answer, refusal
from tests.captures import BOTH, TYPE, V1, V2, predicate, put, seen
from tests.marketplaces.conftest import arrived
from tests.steps import PAYMENT, STAFF, signed_with, statuses
from tests.withdrawals.test_api import rows_of
from webhooks import endpoints, publishing
from webhooks.deliveries import stops
from webhooks.endpoints import profiles, sunsets
from webhooks.health import pings
from webhooks.models import Delivery, Endpoint
from webhooks.operations import announcements
from webhooks.support import jobs, merchant_recovery
from webhooks.transport.authorizing import AuthorizingSender


def today():
    return str(timezone.now().date())


def test_each_endpoint_gets_exactly_its_events(
    market, sibling, ledger, for_children, make_endpoint, make_merchant, receiver, publish, dispatch
):
    for_children()
    for_children("/sibling", sibling)
    make_endpoint(receiver.url("/acme"))
    make_endpoint(receiver.url("/own"), market)
    make_endpoint(receiver.url("/operations"), accounts.find(PLATFORM))

    receipt = publish()
    for merchant in sibling, market, make_merchant("stranger"):
        publish(merchant=merchant)
    dispatch()

    family = [("acme", "pay_1"), ("market", "pay_3"), ("sibling", "pay_2")]
    assert sorted(arrived(receiver, "/market")) == family
    assert sorted(arrived(receiver, "/ledger")) == [*family, ("stranger", "pay_4")]
    assert arrived(receiver, "/sibling") == [("sibling", "pay_2")]
    assert arrived(receiver, "/acme") == [(None, "pay_1")]
    assert arrived(receiver, "/own") == [(None, "pay_3")]
    assert arrived(receiver, "/operations") == []
    assert receipt.deliveries == 3


def test_a_parents_endpoint_gives_way_while_the_sender_is_behind(
    ledger, endpoint, receiver, publish, dispatch, monkeypatch
):
    def waiting(sender):
        return 0 if len(receiver.received("/webhooks")) == 3 else 10_000

    monkeypatch.setattr(AuthorizingSender, "waiting", property(waiting))
    dispatch()
    for _ in range(3):
        publish()

    dispatch()

    assert [request.path for request in receiver.requests] == ["/webhooks"] * 3 + ["/ledger"] * 3


def test_a_batch_of_many_merchants_reaches_each_parent_once(ledger, market, for_children):
    for_children()
    sellers = type(market).objects.bulk_create(
        type(market)(id=f"seller-{number}", parent=market) for number in range(499)
    )

    receipts = publishing.publish_each([steps.event_for(each) for each in (*sellers, market)])

    assert {receipt.deliveries for receipt in receipts} == {2}


def test_the_body_gains_only_a_signed_merchantid_and_never_changes(
    for_children, make_endpoint, make_merchant, move, market, parent, receiver, dispatch, clock
):
    move(seller := make_merchant('Café "Zoë", \\ Ltd'), market)
    endpoint = for_children()
    make_endpoint(receiver.url("/own"), seller)
    receiver.answer(Answer(500), Answer(200), path="/market")
    data = '{"payment_id":"pay_1","amount":1,"currency":"EUR","rate":10.10}'

    id = publishing.publish(seller.id, TYPE, data).id
    dispatch()
    clock.shift(20)
    dispatch()
    [again] = answer(parent.post(f"/events/{id}/redeliver"), 202)["delivery_ids"]
    dispatch()

    [own], requests = receiver.received("/own"), receiver.received("/market")
    start = f'{{"id":"{id}"'.encode()
    named = b',"merchantid":' + json.dumps(seller.id, ensure_ascii=False).encode()
    assert [each.body for each in requests] == [start + named + own.body.removeprefix(start)] * 3
    assert all(signed_with(request, endpoint.secret) for request in requests)
    assert requests[0].body in parent.get(f"/deliveries/{again}").content


def test_pings_and_samples_have_the_shape_of_its_events(for_children, ledger, receiver):
    for endpoint in for_children(), ledger:
        pings.verify(STAFF, endpoint)
        pings.send_sample(STAFF, endpoint, TYPE)

    named = [request.json()["merchantid"] for request in receiver.requests]
    assert named == ["market", "market", PLATFORM, PLATFORM]


def test_the_platform_gets_its_operational_events_once_beside_the_payments(
    platform, for_children, endpoint, receiver, publish, dispatch
):
    own = platform.acting_for(PLATFORM)
    for path, events in (("/all", ["*"]), ("/payments", ["payment.*"])):
        made = own.post("/endpoints", url=receiver.url(path), children=True, events=events)
        assert answer(made, 201)["versions"][TYPE] == 1
    refusal(own.post("/endpoints", url=receiver.url(), events=["payment.*"]), 400, "events")
    for_children()

    publish()
    endpoints.disable(STAFF, endpoint)
    announcements.announce()
    dispatch()

    assert sorted(arrived(receiver, "/all")) == [(PLATFORM, None), ("acme", "pay_1")]
    assert arrived(receiver, "/payments") == arrived(receiver, "/market") == [("acme", "pay_1")]
    assert [event["type"] for event in own.results("/events")] == ["webhook.endpoint.disabled"]


def test_filters_and_test_mode_apply(for_children, parent, receiver, publish, dispatch):
    large = for_children(events=[TYPE], filters=[predicate("amount", "gte", 5000)])
    for_children("/tests", mode="test")

    publish()
    publish(data=PAYMENT | {"payment_id": "large", "amount": 5000})
    publish("payment.failed", PAYMENT | {"amount": 5000})
    publish(data=PAYMENT | {"payment_id": "trial", "amount": 5000}, test=True)
    dispatch()

    assert arrived(receiver, "/market") == [("acme", "large")]
    assert arrived(receiver, "/tests") == [("acme", "trial")]
    trial = answer(parent.post(f"/endpoints/{large.id}/try-filters"))
    assert (trial["tried"], trial["passed"]) == (2, 1)


def test_each_parent_gets_its_own_version_even_if_that_comes_late(
    ledger, for_children, receiver, dispatch
):
    second = put(2, live=True)
    on_second = for_children()

    publishing.publish("acme", TYPE, versions={2: V2}, idempotency_key="k")
    dispatch()
    assert (seen(receiver, "/market"), seen(receiver, "/ledger")) == ([(2, V2)], [])
    publishing.publish("acme", TYPE, versions=BOTH, idempotency_key="k")
    dispatch()

    assert (seen(receiver, "/market"), seen(receiver, "/ledger")) == ([(2, V2)], [(1, V1)])
    first = put(1)
    pinned = {first: {PLATFORM: [ledger.id]}, second: {"market": [on_second.id]}}
    assert sunsets.pinned_to([first, second]) == pinned


def test_one_payment_id_at_two_children_is_two_subjects(
    for_children, merchant, sibling, receiver, publish, dispatch, clock
):
    for_children(ordered=True)
    receiver.answer(Answer(500), Answer(200))
    subject = "s" * 255
    publish(subject=subject)
    dispatch()

    publish(subject=subject)
    publish(subject=subject, merchant=sibling)
    dispatch()
    assert arrived(receiver, "/market") == [("acme", "pay_1"), ("sibling", "pay_3")]
    clock.shift(20)
    dispatch()

    assert arrived(receiver, "/market")[2:] == [("acme", "pay_1"), ("acme", "pay_2")]


def test_a_stop_covers_its_merchants_events_at_every_endpoint(
    ledger, for_children, market, sibling, parent, receiver, publish, dispatch
):
    for_children()
    made = [stops.create(STAFF, "Wrong amounts", merchant=id) for id in ("acme", "market")]

    for merchant in market.children.get(id="acme"), sibling, market:
        publish(merchant=merchant)
    dispatch()

    assert arrived(receiver, "/market") == arrived(receiver, "/ledger") == [("sibling", "pay_2")]
    held = {d["event_merchant_id"]: d["held_by_platform"] for d in parent.results("/deliveries")}
    assert held == {"acme": True, "market": True, "sibling": False}
    stops.lift(STAFF, made[0].id)
    dispatch()
    for path in "/market", "/ledger":
        assert arrived(receiver, path)[1:] == [("acme", "pay_1")]


def test_a_held_delivery_that_verifies_goes_by_its_own_merchants_stops(
    for_children, receiver, publish
):
    profiles.put(STAFF, "whole", signature_header="X-Old", body="envelope")
    endpoint = endpoints.update(STAFF, for_children(), profile="whole")
    steps.suspend(endpoint)
    publish()
    stops.create(STAFF, "Wrong amounts", merchant="market")
    receiver.answer(Answer(400), Answer(200))

    assert pings.verify(STAFF, endpoint).status == Endpoint.Status.ACTIVE
    assert arrived(receiver, "/market") == [("market", None), ("acme", "pay_1")]


def test_a_withdrawal_cancels_at_parents_and_names_those_that_had_it(
    platform, ledger, for_children, parent, publish, dispatch
):
    reached = for_children()
    endpoints.disable(STAFF, ledger)
    id = publish().id
    dispatch()

    job = answer(platform.post("/withdrawals", ids=[str(id)], reason="A bad deploy"), 202)
    jobs.run()

    assert ledger.deliveries.get().reason == Delivery.Reason.WITHDRAWN
    assert answer(parent.get(f"/events/{id}"))["withdrawn_at"]
    refusal(parent.post(f"/events/{id}/redeliver"), 409)
    [row] = rows_of(platform.get(f"/withdrawals/{job['id']}/recipients"))
    assert (row["merchant_id"], row["endpoint_id"]) == ("acme", str(reached.id))
    assert (row["endpoint_merchant_id"], row["endpoint_merchant_email"]) == (
        "market",
        "market@example.com",
    )


@pytest.mark.parametrize("by_job", [False, True])
def test_recovery_covers_the_time_as_parent(
    platform, make_merchant, market, move, parent, receiver, publish, dispatch, monkeypatch, by_job
):
    if by_job:
        monkeypatch.setattr(merchant_recovery, "MOST_AT_ONCE", 0)
    publish(merchant=(newcomer := make_merchant("newcomer")))
    move(newcomer, market)
    publish(merchant=newcomer)
    publish(merchant=market)

    for caller, path, children in (
        (parent, "/market", True),
        (parent, "/own", False),
        (platform.acting_for(PLATFORM), "/ledger", True),
    ):
        made = answer(caller.post("/endpoints", url=receiver.url(path), children=children), 201)
        for _ in "twice":
            answer(caller.post(f"/endpoints/{made['id']}/recover", since=today()), 202)
            jobs.run()
    dispatch()

    as_parent = [("market", "pay_3"), ("newcomer", "pay_2")]
    assert sorted(arrived(receiver, "/market")) == as_parent
    assert sorted(arrived(receiver, "/ledger")) == sorted([*as_parent, ("newcomer", "pay_1")])
    assert arrived(receiver, "/own") == [(None, "pay_3")]


def test_a_replay_reaches_only_the_endpoints_of_who_asked(
    platform, ledger, for_children, endpoint, make_endpoint, market, shop, parent, publish, dispatch
):
    theirs, plain = for_children(), make_endpoint(merchant=market)
    path = f"/events/{publish().id}/redeliver"
    dispatch()

    for caller, own in (shop, endpoint), (parent, theirs), (platform.acting_for(PLATFORM), ledger):
        [id] = answer(caller.post(path), 202)["delivery_ids"]
        assert Delivery.objects.get(id=id).endpoint == own

    refusal(shop.post(path, endpoint_id=str(theirs.id)), 404, "endpoint_id")
    refusal(parent.post(path, endpoint_id=str(endpoint.id)), 404, "endpoint_id")
    refusal(parent.post(path, endpoint_id=str(plain.id)), 409, "endpoint_id")
    assert statuses() == {"DELIVERED": 3, "PENDING": 3}
    logged = audit.AuditEntry.objects.filter(action="event.redelivered").order_by("id")
    assert [entry.merchant_id for entry in logged] == ["acme", "market", PLATFORM]


def test_no_list_of_events_or_feed_gains_anything(platform, ledger, for_children, parent, publish):
    for_children()
    id = str(publish().id)

    for caller in parent, platform.acting_for(PLATFORM):
        assert caller.results("/events") == caller.results("/events", payment_id="pay_1") == []
        assert caller.results("/feed", since=today()) == []
        [delivery] = caller.results("/deliveries", event_id=id)
        assert delivery["event_merchant_id"] == "acme"
        assert answer(caller.get(f"/events/{id}"))["merchant_id"] == "acme"
    whole = answer(platform.get(f"/events/{id}"))
    assert (whole["parent_id"], len(whole["deliveries"])) == ("market", 2)
