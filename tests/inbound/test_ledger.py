import hashlib
import json
from datetime import timedelta

import pytest
from django.db import IntegrityError, OperationalError, connection
from django.utils import timezone

from tests.inbound.conftest import add_rule, allow_late
from tests.inbound.senders import CAPTURED, payment_intent
from webhooks.inbound import pruning
from webhooks.inbound.handlers.publish import PublishEvent
from webhooks.inbound.models import Forward, Receipt, Transition
from webhooks.models import Event


def outcomes():
    return list(Receipt.objects.order_by("id").values_list("outcome", flat=True))


def test_the_receipt_holds_the_evidence_and_not_the_body(stripe):
    delivery = stripe.sign(payment_intent("evt_1"), age=7)
    delivery.send()
    receipt = Receipt.objects.get()
    assert receipt.body_sha256 == hashlib.sha256(delivery.body).hexdigest()
    assert (receipt.event_id, receipt.key_id, receipt.body) == ("evt_1", "first", None)
    assert (receipt.signature, receipt.freshness) == ("current", "fresh")
    assert receipt.received_at - receipt.signed_at >= timedelta(seconds=7)
    assert str(Event.objects.get().id) in receipt.detail


def test_a_repeat_after_the_commit_gets_the_success_answer_and_has_no_effect(make_sender):
    sender = make_sender(success_status=202, success_body="[accepted]")
    first = sender.sign(payment_intent("evt_1"))
    answers = [one.send() for one in (first, first, sender.sign(payment_intent("evt_1")))]
    assert {(answer.status_code, answer.content) for answer in answers} == {(202, b"[accepted]")}
    assert (outcomes(), Event.objects.count()) == (["handled"], 1)


def test_two_providers_may_use_the_same_ids(stripe, make_sender):
    event = payment_intent()
    for sender in (stripe, make_sender(name="neighbour")):
        sender.sign(event).send()
    assert (outcomes(), Event.objects.count()) == (["handled", "handled"], 2)


def test_two_events_about_one_object_make_one_transition(stripe):
    add_rule(stripe, "charge.captured", once_per="data.object.id")
    stripe.sign(payment_intent("evt_1", id="pi_1")).send()
    stripe.sign(payment_intent("evt_2", id="pi_1", amount_received=1)).send()
    stripe.sign(payment_intent("evt_3", "charge.captured", id="pi_1")).send()
    assert outcomes() == ["handled", "already_done", "already_done"]
    assert Receipt.objects.get(event_id="evt_3").detail == "evt_1 did this for pi_1."
    assert Event.objects.count() == 1


def test_one_object_can_still_make_different_transitions(stripe):
    failed = CAPTURED | {"type": "payment.failed"}
    add_rule(stripe, "payment_intent.payment_failed", options=failed, once_per="data.object.id")
    stripe.sign(payment_intent(type="payment_intent.payment_failed", id="pi_1")).send()
    stripe.sign(payment_intent(id="pi_1")).send()
    assert outcomes() == ["handled", "handled"]


def test_a_failing_handler_leaves_nothing_and_the_retry_works(stripe, monkeypatch):
    publish = PublishEvent.run_all

    def publish_and_fail(*arguments):
        publish(*arguments)
        raise OperationalError

    delivery = stripe.sign()
    with monkeypatch.context() as patch:
        patch.setattr(PublishEvent, "run_all", publish_and_fail)
        assert delivery.send().status_code == 503
    assert [model.objects.count() for model in (Receipt, Transition, Event)] == [0, 0, 0]
    assert delivery.send().status_code == 200
    assert [model.objects.count() for model in (Receipt, Transition, Event)] == [1, 1, 1]


@pytest.mark.parametrize("error", [OperationalError, IntegrityError])
def test_a_failing_reservation_runs_no_handler_and_the_retry_works(stripe, error):
    def fail_to_reserve(execute, sql, *rest):
        if sql.startswith('INSERT INTO "inbound_receipt"'):
            raise error
        return execute(sql, *rest)

    delivery = stripe.sign()
    with connection.execute_wrapper(fail_to_reserve):
        assert delivery.send().status_code == 503
    assert (outcomes(), Event.objects.count()) == ([], 0)
    assert delivery.send().status_code == 200
    assert (outcomes(), Event.objects.count()) == (["handled"], 1)


def test_a_type_without_a_rule_is_acknowledged_and_ignored(stripe):
    assert stripe.sign(payment_intent(type="customer.created")).send().status_code == 200
    assert (outcomes(), Event.objects.count()) == (["ignored"], 0)


def test_the_closest_rule_wins(stripe):
    add_rule(stripe, "*", "forward", {"task": "all"})
    add_rule(stripe, "payment_intent.*", "forward", {"task": "intents"})
    for type in ("payment_intent.succeeded", "payment_intent.created", "customer.created"):
        stripe.sign(payment_intent(type=type)).send()
    assert Event.objects.count() == 1
    assert list(Forward.objects.order_by("pk").values_list("task", flat=True)) == ["intents", "all"]


@pytest.mark.parametrize("mark", [{"test": True}, {"livemode": False}])
def test_a_test_event_never_passes_for_a_payment_unless_asked(stripe, make_sender, mark):
    stripe.sign(payment_intent() | mark).send()
    make_sender(name="sandbox", acts_on_tests=True).sign(payment_intent() | mark).send()
    assert outcomes() == ["ignored", "handled"]


def test_stripes_payment_intent_becomes_our_payment_captured(stripe):
    stripe.sign(payment_intent(id="pi_1")).send()
    event = json.loads(bytes(Event.objects.get(merchant="shop").body))
    assert (event["type"], event["time"]) == ("payment.captured", "2026-04-17T12:34:56.000Z")
    assert event["data"] == {
        "payment_id": "pi_1",
        "amount": 4999,
        "currency": "EUR",
        "order_id": "1234",
    }


def test_receipts_last_for_the_horizon_plus_the_reversal_window(make_sender, time_machine):
    time_machine.move_to(timezone.now(), tick=False)
    sender = make_sender(retry_horizon_hours=24, reversal_window_days=60)
    add_rule(sender, "forwarded", "forward", {"task": "ledger.book"})
    allow_late(sender)
    sender.sign(payment_intent("handled")).send()
    sender.sign(payment_intent("waiting"), age=600).send()
    for name in ("sent", "unsent"):
        sender.sign(payment_intent(name, "forwarded")).send()
    Forward.objects.filter(receipt__event_id="sent").update(sent_at=timezone.now())

    time_machine.shift(timedelta(days=61))
    pruning.prune()
    assert Receipt.objects.count() == 4
    assert Forward.objects.get().receipt.event_id == "unsent"

    time_machine.shift(timedelta(seconds=1))
    pruning.prune()
    assert {receipt.event_id for receipt in Receipt.objects.all()} == {"waiting", "unsent"}
    assert not Transition.objects.exists()
