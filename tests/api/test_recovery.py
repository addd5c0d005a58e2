from contextlib import ExitStack
from datetime import timedelta

import pytest
from django.utils import timezone
from standardwebhooks import Webhook

from tests.api.calls import answer, refusal
from webhooks import endpoints
from webhooks.http import slow_calls
from webhooks.transport import resolver


def ago(**period):
    return (timezone.now() - timedelta(**period)).isoformat()


def test_a_sample_is_signed_marked_as_a_test_and_not_stored(shop, endpoint, receiver):
    sample = answer(shop.post(f"/endpoints/{endpoint.id}/test", event_type="payment.failed"))

    [request] = receiver.requests
    sent = Webhook(endpoint.secret).verify(request.body, dict(request.headers))
    assert (sent["type"], sent["test"]) == ("payment.failed", True)
    assert (sample["ok"], sample["attempt"]["status_code"]) == (True, 200)
    assert shop.results("/events") == []


def test_a_failed_sample_is_an_answer_and_not_an_error(shop, endpoint, receiver):
    receiver.answer(405)

    sample = answer(shop.post(f"/endpoints/{endpoint.id}/test", event_type="payment.failed"))

    assert not sample["ok"]
    assert "must accept POST" in sample["attempt"]["error"]


@pytest.mark.parametrize("body", [{}, {"event_type": "refund.made"}])
def test_a_sample_needs_a_catalogued_type(shop, endpoint, body):
    refusal(shop.post(f"/endpoints/{endpoint.id}/test", **body), 400, "event_type")


def test_a_name_that_resolves_to_loopback_gets_no_connection(shop, settings, receiver, monkeypatch):
    settings.WEBHOOKS_ALLOWED_NETWORKS = []
    monkeypatch.setattr(resolver, "look_up", lambda host: [receiver.address])
    answer(shop.post("/endpoints", url=receiver.url(host="inside.example")), 201)

    assert answer(shop.post("/verify"))["attempt"]["outcome"] == "blocked_address"
    assert receiver.connections == 0


def test_verify_and_recover_bring_back_every_event(shop, endpoint, receiver, publish, dispatch):
    receiver.answer(410, 500, 200)
    dead = publish()
    dispatch()
    with endpoints.changing(endpoint):
        endpoint.suspended_at = timezone.now()
    held = publish()

    failed, passed = (answer(shop.send("POST", "/verify")) for _ in range(2))
    recover = f"/endpoints/{endpoint.id}/recover"
    made = [answer(shop.post(recover, since=passed["dead_since"]), 202) for _ in range(2)]
    dispatch()

    assert (failed["ok"], failed["status"], failed["released"]) == (False, "SUSPENDED_UNHEALTHY", 0)
    assert [passed[name] for name in ("ok", "status", "released", "dead")] == [True, "ACTIVE", 1, 1]
    assert made == [{"deliveries": 1}, {"deliveries": 0}]
    delivered = {row["event_id"] for row in shop.results("/deliveries", status="DELIVERED")}
    assert delivered == {str(dead.id), str(held.id)}


def test_verify_asks_which_endpoint_when_it_cannot_tell(shop, make_endpoint):
    refusal(shop.post("/verify"), 404)
    make_endpoint()
    second = make_endpoint()

    assert str(second.id) in refusal(shop.post("/verify"), 400, "endpoint_id")
    assert answer(shop.post("/verify", endpoint_id=str(second.id)))["ok"]


def test_redeliver_sends_to_every_subscriber_or_to_one(shop, make_endpoint, publish):
    first, _, _ = make_endpoint(), make_endpoint(), make_endpoint(events=["payment.failed"])
    path = f"/events/{publish().id}/redeliver"

    assert len(answer(shop.post(path), 202)["delivery_ids"]) == 2
    [id] = answer(shop.post(path, endpoint_id=str(first.id)), 202)["delivery_ids"]
    delivery = answer(shop.get(f"/deliveries/{id}"))
    assert (delivery["endpoint_id"], delivery["trigger"]) == (str(first.id), "redelivery")


def test_recover_keeps_to_its_type_and_range(shop, make_endpoint, publish):
    publish(), publish("payment.failed")
    path = f"/endpoints/{make_endpoint().id}/recover"

    def made(**fields):
        return answer(shop.post(path, since=ago(days=30), **fields), 202)["deliveries"]

    assert made(until=ago(hours=1)) == 0
    assert made(type="payment.failed") == 1
    assert made(until=str(timezone.now().date())) == 1


@pytest.mark.parametrize("since", [None, "yesterday", ago(days=31), ago(days=-1)], ids=range(4))
def test_recover_needs_a_time_in_the_last_30_days(shop, endpoint, since):
    refusal(shop.post(f"/endpoints/{endpoint.id}/recover", since=since), 400, "since")


def test_slow_calls_are_turned_away_when_a_merchant_has_its_share(shop, endpoint):
    with ExitStack() as running:
        for _ in range(slow_calls.MOST_PER_MERCHANT):
            running.enter_context(slow_calls.admit("acme"))

        for response in (
            shop.post("/verify"),
            shop.post(f"/endpoints/{endpoint.id}/test", event_type="payment.failed"),
            shop.post(f"/endpoints/{endpoint.id}/recover", since=ago(days=1)),
        ):
            refusal(response, 429)
            assert response["Retry-After"] == "1"
