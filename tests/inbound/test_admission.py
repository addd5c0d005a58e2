import json
import logging
from dataclasses import replace
from datetime import timedelta

import pytest
from django.utils import timezone

from tests.inbound.conftest import add_key
from tests.inbound.senders import Sender, payment_intent
from webhooks.inbound import admission, counts, receiving
from webhooks.inbound.models import Provider, Receipt
from webhooks.inbound.schemes import SCHEMES
from webhooks.models import Event, Tally


@pytest.fixture(autouse=True)
def _still_clock(time_machine):
    time_machine.move_to(timezone.now(), tick=False)


def test_an_authentic_delivery_has_its_effect(sender):
    assert sender.sign().send().status_code == 200
    assert Receipt.objects.get().outcome == "handled"
    assert Event.objects.get().type == "payment.captured"


def test_an_altered_byte_is_rejected(sender, rejection):
    delivery = sender.sign()
    assert rejection(delivery.but(body=delivery.body.replace(b"4999", b"4998"))) == "bad_signature"
    assert rejection(delivery.but(body=delivery.body + b"\n")) == "bad_signature"


def test_an_expired_or_future_delivery_is_rejected(sender, rejection):
    assert rejection(sender.sign(age=301)) == "late"
    assert rejection(sender.sign(age=-301)) == "future"
    assert [sender.sign(age=age).send().status_code for age in (300, -300)] == [200, 200]


def test_each_provider_has_its_own_tolerance(make_sender, rejection):
    assert rejection(make_sender(tolerance_seconds=30).sign(age=31)) == "late"


def test_a_forgery_that_is_also_old_counts_as_a_forgery(sender, rejection):
    assert rejection(sender.with_new_key("first").sign(age=900)) == "bad_signature"


def test_nothing_is_parsed_until_it_is_authentic_and_fresh(sender, rejection, monkeypatch):
    parsed = []
    monkeypatch.setattr(admission, "parse", parsed.append)
    rejection(sender.with_new_key("first").sign())
    rejection(sender.sign(age=301))
    assert parsed == []


def test_current_retiring_retired_and_unknown_keys(sender, rejection, time_machine):
    named = SCHEMES[sender.scheme].names_keys
    new = sender.with_new_key("second")
    add_key(new, overlap_hours=2)

    assert [one.sign().send().status_code for one in (new, sender)] == [200, 200]
    verdicts = Receipt.objects.order_by("id").values_list("key_id", "signature")
    assert list(verdicts) == [("second", "current"), ("first", "retiring")]

    time_machine.shift(timedelta(hours=2))
    assert rejection(sender.sign(age=5)) == ("retired_key" if named else "bad_signature")
    stranger = sender.with_new_key("third")
    assert rejection(stranger.sign()) == ("unknown_key" if named else "bad_signature")
    assert new.sign().send().status_code == 200


@pytest.mark.parametrize(
    ("scheme", "header", "reason"),
    [
        ("payment-webhooks", "X-Webhook-Id", "id_mismatch"),
        ("standard-webhooks", "webhook-id", "bad_signature"),
    ],
)
def test_one_events_body_under_anothers_id_is_rejected(
    make_sender, rejection, scheme, header, reason
):
    sender, other = make_sender(scheme), payment_intent()
    assert rejection(sender.sign().but({header: other["id"]})) == reason
    assert sender.sign(other).send().status_code == 200
    assert Receipt.objects.get().event_id == other["id"]


def test_one_events_body_under_anothers_headers_is_rejected(sender, rejection):
    assert rejection(sender.sign().but(body=sender.sign().body)) == "bad_signature"


def test_a_signature_is_worthless_on_an_adjacent_route(sender, make_sender, rejection):
    make_sender(sender.scheme, "neighbour")
    assert rejection(sender.sign().but(path="/v1/inbound/neighbour")) == "bad_signature"


@pytest.mark.parametrize("scheme", ["rfc9421-hmac", "rfc9421-ed25519"])
def test_a_signed_route_holds_even_when_two_routes_share_a_key(make_sender, rejection, scheme):
    sender = make_sender(scheme)
    neighbour = replace(sender, name="neighbour")
    Provider.objects.create(name="neighbour", scheme=scheme)
    add_key(neighbour)
    assert rejection(sender.sign().but(path="/v1/inbound/neighbour")) == "bad_signature"
    assert neighbour.sign().send().status_code == 200


def test_our_scheme_and_stripes_are_not_interchangeable(make_sender, rejection):
    stripe = make_sender("stripe")
    ours = replace(stripe, scheme="payment-webhooks").sign()
    assert (
        rejection(ours.but({"Stripe-Signature": ours.headers["X-Webhook-Signature"]}))
        == "bad_signature"
    )


@pytest.mark.parametrize("name", ["nobody", "ACQUIRER", "acquirer%00", "acquirer%0A", "x" * 500])
def test_an_unknown_provider_gets_the_same_answer(stripe, rejection, name):
    assert rejection(stripe.sign().but(path=f"/v1/inbound/{name}")) == "unknown_provider"


def test_a_disabled_provider_is_refused(make_sender, rejection):
    assert rejection(make_sender(enabled=False).sign()) == "unknown_provider"


def test_the_route_takes_a_trailing_slash_and_only_post(stripe, client):
    assert stripe.sign().but(path="/v1/inbound/acquirer/").send().status_code == 200
    assert client.get("/v1/inbound/acquirer").status_code == 405


def test_each_header_is_required(sender, rejection):
    delivery = sender.sign()
    for name in delivery.headers.keys() - {"X-Webhook-Key-Id"}:
        assert rejection(delivery.but({name: ""})) == "malformed_header"


def test_the_size_limit_is_exact(stripe, rejection):
    body = json.dumps(payment_intent()).encode().ljust(receiving.MAX_BODY_BYTES)
    assert rejection(stripe.sign(body=body + b" ")) == "too_large"
    assert stripe.sign(body=body).send().status_code == 200


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[]",
        b"amount=1",
        b'{"type":"a"}',
        b'{"id":"1"}',
        b'{"id":"1","id":"2","type":"a"}',
        b'{"id":"1\\u0000","type":"a"}',
        b'{"id":{},"type":"a"}',
        b'{"id":"1","type":"a","x":NaN}',
        b'{"id":"1","type":"a","x":"\\ud800"}',
        b'{"id":"%b","type":"a"}' % (b"9" * 201),
        b"[" * 100_000,
    ],
    ids=lambda body: body[:32].decode(),
)
def test_a_signed_body_that_is_no_event_is_rejected(stripe, rejection, body):
    assert rejection(stripe.sign(body=body)) == "malformed_body"


def test_the_id_and_type_are_found_where_the_provider_keeps_them(make_sender):
    sender = make_sender(event_id_path="$.items[0].reference", event_type_path="items.0.code")
    sender.sign({"items": [{"reference": 7615917337495251231, "code": "CAPTURE"}]}).send()
    receipt = Receipt.objects.get()
    assert (receipt.event_id, receipt.event_type) == ("7615917337495251231", "CAPTURE")


def test_only_the_log_says_why_and_it_holds_nothing_secret(stripe, caplog):
    forged, late = stripe.with_new_key("first").sign(), stripe.sign(age=400)
    with caplog.at_level(logging.DEBUG):
        answers = [one.send() for one in (forged, late, Sender("nobody", "stripe").sign())]
    assert len({(answer.content, str(answer.headers)) for answer in answers}) == 1
    assert "acquirer: bad_signature" in caplog.text
    assert "acquirer: late (signed 400 s ago)" in caplog.text
    for private in (stripe.secret, late.headers["Stripe-Signature"][-64:], "4999"):
        assert private not in caplog.text


def test_a_flood_is_saved_as_a_few_counts(stripe):
    for number in range(20):
        stripe.sign(age=400).send()
        Sender(f"stranger{number}", "stripe").sign().send()
    assert not Tally.objects.filter(metric="inbound_rejected").exists()
    counts.flush()
    saved = Tally.objects.filter(metric="inbound_rejected").values_list("label", "count")
    assert dict(saved) == {"acquirer late": 20, "(none) unknown_provider": 20}


def test_an_unseen_signature_version_is_counted_beside_a_good_one_or_alone(stripe, rejection):
    delivery = stripe.sign()
    header = delivery.headers["Stripe-Signature"]
    assert delivery.but({"Stripe-Signature": header + ",v0=00"}).send().status_code == 200
    assert ("inbound_unknown_version", "acquirer") not in counts.take()
    assert delivery.but({"Stripe-Signature": header + ",v2=00"}).send().status_code == 200
    assert counts.take()["inbound_unknown_version", "acquirer"] == 1
    alone = delivery.but({"Stripe-Signature": header.replace("v1=", "v2=")})
    assert rejection(alone) == "unknown_version"


def test_a_key_that_cannot_be_decrypted_is_our_fault(stripe, settings):
    settings.WEBHOOKS_ENCRYPTION_KEYS = [b"x" * 32]
    assert stripe.sign().send().status_code == 503
    assert not Receipt.objects.exists()
