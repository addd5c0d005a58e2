"""A provider's test event never looks like a real payment, and never takes the place of one."""

import json

import pytest
from celery.app.task import Context
from django.core.management import call_command

from merchants import api_keys
from merchants.models import Merchant
from tests.api.calls import MERCHANT, Caller
from tests.inbound.conftest import STAFF, add_rule, allow_late, messages_on
from tests.inbound.senders import payment_intent
from webhooks.inbound import relay, review
from webhooks.inbound.models import Receipt
from webhooks.models import DataFormat, Event

TEST = {"livemode": False}


@pytest.fixture
def sandbox(make_sender):
    return make_sender(acts_on_tests=True)


def marks():
    events = Event.objects.order_by("accepted_at")
    return [json.loads(bytes(event.body)).get("test") for event in events]


@pytest.mark.parametrize("mark", [{"test": True}, TEST])
def test_a_test_payment_is_published_as_a_test(sandbox, mark):
    sandbox.sign(payment_intent() | mark).send()
    sandbox.sign(payment_intent()).send()
    assert marks() == [True, None]
    shop = Caller(MERCHANT, api_keys.issue(STAFF, Merchant.objects.get())[1])
    feed = shop.results("/feed", mode="test") + shop.results("/feed")
    assert [(one["test"], one["payload"].get("test")) for one in feed] == [
        (True, True),
        (False, None),
    ]


@pytest.mark.parametrize("real_id", ["evt_1", "evt_real"])
def test_a_test_uses_up_nothing_of_a_real_payment_with_the_same_ids(sandbox, real_id):
    for event_id in ("evt_1", "evt_1", "evt_2"):
        sandbox.sign(payment_intent(event_id, id="pi_1") | TEST).send()
    sandbox.sign(payment_intent(real_id, id="pi_1")).send()
    outcomes = Receipt.objects.order_by("id").values_list("outcome", flat=True)
    assert list(outcomes) == ["handled", "already_done", "handled"]
    assert marks() == [True, None]


def test_an_ignored_test_does_not_make_a_real_event_a_duplicate(stripe):
    stripe.sign(payment_intent("1") | TEST).send()
    stripe.sign(payment_intent("1")).send()
    assert marks() == [None]


@pytest.mark.postgresql
def test_a_forwarded_test_is_marked_and_has_a_key_of_its_own(sandbox, broker):
    add_rule(sandbox, "charge.*", "forward", {"task": "ledger.book", "queue": "ledger"})
    for mark in (TEST, {}):
        sandbox.sign(payment_intent("evt_1", "charge.refunded") | mark).send()
    relay.send_due()
    assert {
        json.loads(message.body)[1]["idempotency_key"]: Context(message.headers).headers["test"]
        for message in messages_on(broker, "ledger")
    } == {"inbound-test:acquirer:evt_1": True, "inbound:acquirer:evt_1": False}


@pytest.mark.django_db(transaction=True)
def test_a_test_that_was_in_review_before_the_upgrade_is_still_a_test(sandbox):
    DataFormat.objects.create(number=2)  # An earlier release did not encrypt the bodies.
    allow_late(sandbox)
    for mark in (TEST, {}):
        sandbox.sign(payment_intent() | mark, age=900).send()
    call_command("migrate", "inbound", "0001", verbosity=0)
    call_command("migrate", verbosity=0)
    for receipt in Receipt.objects.order_by("id"):
        review.approve(receipt, STAFF)
    assert marks() == [True, None]
