"""What the platform sees and is told of its events' outcomes."""

import pytest
from standardwebhooks import Webhook

from merchants.models import PLATFORM
from tests.api.calls import answer, event, refusal
from tests.steps import OWNER, publish_many
from webhooks import endpoints
from webhooks.health import pings, suspension
from webhooks.models import Event
from webhooks.operations import announcements
from webhooks.publishing import task_intake


@pytest.fixture
def ops(platform, make_receiver, loopback):
    """The receiver of the platform's own endpoint."""
    receiver = make_receiver()
    receiver.endpoint = answer(
        platform.acting_for(PLATFORM).post("/endpoints", url=receiver.url()), 201
    )
    return receiver


@pytest.fixture
def announced(ops, dispatch):
    """What the next run tells the platform, by type."""

    def announced():
        before = len(ops.requests)
        announcements.announce()
        dispatch()
        verifier = Webhook(ops.endpoint["secret"])
        new = [verifier.verify(r.body, dict(r.headers)) for r in ops.requests[before:]]
        assert len({each["type"] for each in new}) == len(new)
        return {each["type"].removeprefix("webhook."): each["data"]["items"] for each in new}

    return announced


def test_an_event_is_read_with_its_deliveries(platform, endpoint, publish, dispatch):
    id = publish().id
    dispatch()

    read = answer(platform.get(f"/events/{id}"))

    [delivery] = read["deliveries"]
    assert (read["merchant_id"], read["payload"]["id"]) == ("acme", str(id))
    assert (delivery["endpoint_id"], delivery["status"]) == (str(endpoint.id), "DELIVERED")


def test_failures_are_listed_across_merchants(
    platform, shop, make_merchant, make_endpoint, receiver, publish, dispatch
):
    other = make_merchant("other")
    make_endpoint(receiver.url("/fine"))
    failing = [make_endpoint(), make_endpoint(receiver.url("/webhooks?shop=1"), merchant=other)]
    receiver.answer(404)
    receiver.answer(200, path="/fine")
    replayed, dead, theirs = publish().id, publish().id, publish(merchant=other).id
    dispatch()
    answer(shop.post(f"/events/{replayed}/redeliver"), 202)

    listed = platform.results("/failing-endpoints")
    first = answer(platform.get("/dead-letters", limit=1))
    letters = first["results"] + answer(platform.get(first["next"]))["results"]

    assert [(e["id"], e["url"]) for e in listed] == [(str(e.id), str(e)) for e in failing[::-1]]
    assert [(d["merchant_id"], d["event_id"]) for d in letters] == [
        ("other", str(theirs)),
        ("acme", str(dead)),
    ]
    assert platform.results("/dead-letters", merchant_id="other") == letters[:1]


def test_each_change_of_an_endpoint_is_announced_once(
    announced, merchant, endpoint, receiver, dispatch, settings
):
    settings.WEBHOOKS_SUSPEND_AFTER_EVENTS, settings.WEBHOOKS_SUSPEND_MIN_SECONDS = 2, 0
    it = [{"merchant_id": "acme", "endpoint_id": str(endpoint.id)}]
    assert announced() == {}

    receiver.answer(500)
    publish_many(merchant, 2)
    dispatch()
    assert announced() == {"endpoint.paused": it}
    suspension.suspend_unhealthy()
    assert announced() == {"endpoint.suspended": it}
    receiver.answer(200)
    pings.verify(OWNER, endpoint)
    assert announced() == {"endpoint.reactivated": it}
    endpoints.disable(OWNER, endpoint)
    assert announced() == {"endpoint.disabled": it}
    assert announced() == {}


def test_a_flood_is_one_event_of_each_type(announced, merchant, endpoint, receiver, dispatch):
    receiver.answer(410)
    publish_many(merchant, 30)
    task_intake.accept_batch("task", (), {"events": [event(merchant="nobody")] * 20})
    dispatch()

    assert announced() == {
        "delivery.died": [{"merchant_id": "acme", "endpoint_id": str(endpoint.id), "count": 30}],
        "publish.rejected": [{"merchant_id": "nobody", "count": 20}],
    }
    assert announced() == {}


def test_they_cause_no_further_ones_and_can_be_recovered(
    announced, ops, platform, endpoint, dispatch
):
    ops.answer(410)
    endpoints.disable(OWNER, endpoint)
    assert announced()
    assert announced() == {}

    ops.answer(200)
    own = platform.acting_for(PLATFORM)
    since = answer(own.post("/verify"))["dead_since"]
    recovery = own.post(f"/endpoints/{ops.endpoint['id']}/recover", since=since)
    sample = own.post(f"/endpoints/{ops.endpoint['id']}/test", event_type="webhook.delivery.died")

    assert answer(recovery, 202)["deliveries"] == 1
    assert answer(sample)["ok"]
    assert own.ids("/feed") == own.ids("/events", type="webhook.endpoint.disabled") != []


def test_merchants_never_see_them_and_nobody_can_publish_one(
    announced, platform, shop, make_endpoint, receiver
):
    make_endpoint()
    endpoints.disable(OWNER, make_endpoint())
    assert announced()

    assert receiver.requests == shop.results("/feed") == []
    assert "webhook." not in shop.get("/event-types").text
    refusal(shop.post("/endpoints", url=receiver.url(), events=["webhook.*"]), 400, "events")
    refusal(platform.post("/events", **event(merchant=PLATFORM)), 400, "merchant")
    refusal(platform.post("/events", **event(type="webhook.delivery.died")), 400, "type")
    assert platform.ids("/merchants") == ["acme"]


def test_nothing_is_stored_while_the_platform_has_no_endpoint(endpoint):
    endpoints.disable(OWNER, endpoint)

    announcements.announce()

    assert not Event.objects.exists()
