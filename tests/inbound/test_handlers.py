import json
from datetime import timedelta

import pytest
from django.utils import timezone

from tests.inbound.conftest import STAFF, add_rule, messages_on
from tests.inbound.senders import CAPTURED, payment_intent
from webhooks.contract.refusals import Invalid
from webhooks.inbound import relay
from webhooks.inbound.models import Forward, Receipt
from webhooks.models import Event
from webhooks.operations import clock_repair


def with_data(**fields):
    return CAPTURED | {"data": CAPTURED["data"] | fields}


def test_a_mapping_keeps_digits_fills_constants_and_leaves_out_what_is_missing(stripe):
    data = {
        "payment_id": "n | text",
        "amount": "$.lines[1].cents",
        "currency": "=EUR",
        "order_id": "absent.too",
        "metadata": {"rate": "rate", "tags": ["=a", "n"], "manual": True},
    }
    add_rule(
        stripe, "paid", options={"type": "payment.captured", "merchant": "=shop", "data": data}
    )
    body = b'{"id":1,"type":"paid","n":7615917337495251231,"rate":10.10,"lines":[0,{"cents":5}]}'
    assert stripe.sign(body=body).send().status_code == 200
    assert json.loads(bytes(Event.objects.get().body), parse_float=str)["data"] == {
        "payment_id": "7615917337495251231",
        "amount": 5,
        "currency": "EUR",
        "metadata": {"rate": "10.10", "tags": ["a", 7615917337495251231], "manual": True},
    }


@pytest.mark.parametrize(
    ("handler", "options", "cause"),
    [
        ("shell", {}, "must be one of forward, publish"),
        ("publish", [], "Expected `object`"),
        ("publish", CAPTURED | {"merchnat": "x"}, "unknown field `merchnat`"),
        ("publish", CAPTURED | {"type": "payment.caught"}, "not in the catalogue"),
        ("publish", CAPTURED | {"merchant": "=nobody"}, "'nobody', and there is no such"),
        ("publish", CAPTURED | {"data": {"payment_id": "id"}}, "data.amount: is required"),
        ("publish", with_data(currency="currency | uper"), "data.currency: has no filter 'uper'"),
        ("publish", with_data(amount="{{ amount }}"), "data.amount: must be a path"),
        ("forward", {"task": "webhooks.publish"}, "task: belongs to this service"),
        ("forward", {"task": "ledger.book", "queue": "webhooks"}, "queue: belongs to this service"),
        ("forward", {"task": "two words"}, "task: must be a name"),
    ],
)
def test_a_rule_that_cannot_work_is_refused_when_saved(stripe, handler, options, cause):
    with pytest.raises(Invalid, match=cause):
        add_rule(stripe, "paid", handler, options)


@pytest.mark.parametrize("event_type", ["charge*", "a.b, a.c", "*.succeeded"])
def test_a_pattern_that_would_never_match_is_refused(stripe, event_type):
    with pytest.raises(Invalid, match="event_type"):
        add_rule(stripe, event_type)


@pytest.mark.postgresql
def test_a_forward_outlives_a_broker_outage_and_carries_its_idempotency_key(
    stripe, broker, time_machine
):
    add_rule(stripe, "charge.*", "forward", {"task": "ledger.book", "queue": "ledger"})
    delivery = stripe.sign(payment_intent("evt_1", "charge.refunded"))
    broker.kill()
    assert [delivery.send().status_code for _ in range(2)] == [200, 200]
    relay.send_due()
    assert Forward.objects.get().sent_at is None

    broker.start()
    time_machine.move_to(timezone.now() + relay.CLAIM)
    relay.send_due()
    time_machine.shift(timedelta(hours=1))
    clock_repair.repair()
    relay.send_due()
    [message] = messages_on(broker, "ledger")
    assert message.headers["task"] == "ledger.book"
    assert "4999" not in message.headers["kwargsrepr"]
    assert json.loads(message.body)[1] == {
        "provider": "acquirer",
        "event_id": "evt_1",
        "event_type": "charge.refunded",
        "idempotency_key": "inbound:acquirer:evt_1",
        "body": delivery.body.decode(),
    }

    relay.send_again(Receipt.objects.get(), STAFF)
    relay.send_due()
    assert {again.headers["id"] for again in messages_on(broker, "ledger")} == {
        message.headers["id"]
    }


@pytest.mark.postgresql
def test_a_forward_does_not_wait_out_a_clock_that_ran_ahead(stripe, broker):
    add_rule(stripe, "charge.*", "forward", {"task": "ledger.book", "queue": "ledger"})
    stripe.sign(payment_intent(type="charge.refunded")).send()
    Forward.objects.update(due_at=timezone.now() + timedelta(hours=1))
    clock_repair.repair()
    relay.send_due()
    assert len(messages_on(broker, "ledger")) == 1
