import hashlib
import hmac
import json

import pytest
from cloudevents.core.formats.json import JSONFormat
from cloudevents.core.v1.event import CloudEvent
from standardwebhooks import Webhook, WebhookVerificationError

from testbed import Answer, Drip, payment
from tests.acceptance.deliveries import wait_for_delivery


def assert_signed(request, secret):
    timestamp = request.headers["X-Webhook-Timestamp"]
    signed = f"t={timestamp}.".encode() + request.body
    digest = hmac.new(secret.encode(), signed, hashlib.sha256).hexdigest()
    assert request.headers["X-Webhook-Signature"] == f"t={timestamp},v1={digest}"


def test_a_payment_arrives_once_signed_and_over_tls_13(merchant, receiver):
    endpoint = merchant.create_endpoint(receiver.url("/hooks?shop=a%2Fb", host="localhost"))

    event_id = merchant.publish()

    delivery = wait_for_delivery(merchant, event_id, status="DELIVERED")
    assert [attempt["status_code"] for attempt in delivery["attempts"]] == [200]
    [request] = receiver.requests
    assert (request.method, request.path) == ("POST", "/hooks?shop=a%2Fb")
    assert (request.tls_version, request.server_name) == ("TLSv1.3", "localhost")
    assert request.body.startswith(f'{{"id":"{event_id}"'.encode())
    expected = {
        "Content-Type": "application/json; charset=utf-8",
        "User-Agent": "PaymentPlatform-Webhook/2.0",
        "Accept": "*/*",
        "X-Webhook-Id": event_id,
        "X-Webhook-Key-Id": endpoint["key_id"],
        "X-Webhook-Event": "payment.captured",
        "X-Webhook-Version": "1",
    }
    assert {name: request.headers.get(name) for name in expected} == expected
    assert_signed(request, endpoint["secret"])


def test_the_stock_standard_webhooks_library_verifies_a_request(merchant, receiver):
    verifier = Webhook(merchant.create_endpoint(receiver.url())["secret"])
    event_id = merchant.publish(data=payment(metadata={"note": "Café ☕"}))

    [request] = receiver.wait_for(1)

    assert verifier.verify(request.body, dict(request.headers))["id"] == event_id
    with pytest.raises(WebhookVerificationError):
        verifier.verify(request.body.replace(b"EUR", b"USD"), dict(request.headers))


def test_the_stock_cloudevents_library_parses_a_request(merchant, receiver):
    merchant.create_endpoint(receiver.url())
    data = payment()
    event_id = merchant.publish(data=data, subject="order/17")

    [request] = receiver.wait_for(1)

    event = JSONFormat().read(CloudEvent, request.body)
    assert (event.get_id(), event.get_type()) == (event_id, "payment.captured")
    assert (event.get_source(), event.get_subject()) == ("/payments", "order/17")
    assert event.get_data() == data


def test_eight_attempts_carry_one_body_and_end_in_a_dead_letter(merchant, receiver):
    secret = merchant.create_endpoint(receiver.url())["secret"]
    receiver.answer(Answer(500, body=b"the till is on fire"))

    event_id = merchant.publish()

    delivery = wait_for_delivery(merchant, event_id, status="DEAD")
    assert sorted(attempt["number"] for attempt in delivery["attempts"]) == [*range(1, 9)]
    assert all("the till is on fire" in json.dumps(attempt) for attempt in delivery["attempts"])
    assert delivery["next_attempt_at"] is None
    assert len(receiver.requests) == 8
    assert len({(request.event_id, request.body) for request in receiver.requests}) == 1
    # Seven waits add up to more than a second, so fresh timestamps cannot all be equal.
    assert len({request.headers["X-Webhook-Timestamp"] for request in receiver.requests}) > 1
    for request in receiver.requests:
        assert_signed(request, secret)


@pytest.mark.parametrize(
    ("answers", "status"),
    [
        ([200], "DELIVERED"),
        ([204], "DELIVERED"),
        ([299], "DELIVERED"),
        ([401], "DEAD"),
        ([404], "DEAD"),
        ([410], "DEAD"),
        ([302, 400, 403, 503, 200], "DELIVERED"),
        ([500, 410], "DEAD"),
    ],
    ids=str,
)
def test_only_a_final_status_ends_the_attempts(merchant, receiver, answers, status):
    merchant.create_endpoint(receiver.url())
    receiver.answer(*answers)

    delivery = wait_for_delivery(merchant, merchant.publish(), status=status)

    attempts = sorted(delivery["attempts"], key=lambda attempt: attempt["number"])
    assert [attempt["status_code"] for attempt in attempts] == answers
    assert len(receiver.requests) == len(answers)


def test_a_tls_12_receiver_gets_nothing_and_its_merchant_is_told_why(merchant, make_receiver):
    receiver = make_receiver(tls12_only=True)
    merchant.create_endpoint(receiver.url())

    delivery = wait_for_delivery(merchant, merchant.publish(), attempts=2)

    assert receiver.connections >= 2
    assert receiver.requests == []
    assert all("TLS 1.3" in attempt["error"] for attempt in delivery["attempts"])


def test_a_dripping_receiver_is_cut_off_at_five_seconds(merchant, receiver):
    merchant.create_endpoint(receiver.url())
    receiver.answer(Drip(interval=0.2), 200)

    delivery = wait_for_delivery(merchant, merchant.publish(), status="DELIVERED")

    cut, _ = sorted(delivery["attempts"], key=lambda attempt: attempt["number"])
    assert cut["outcome"] == "timeout"
    assert 4900 <= cut["duration_ms"] < 6000
