"""Authentic events that were not handled are acknowledged, kept, and can be run again."""

from datetime import timedelta

import pytest
from django.db import IntegrityError, OperationalError
from django.utils import timezone

from merchants.models import AuditEntry, Merchant
from tests.inbound.conftest import STAFF, add_rule, allow_late
from tests.inbound.senders import CAPTURED, payment_intent
from webhooks.contract.refusals import Busy, Conflict
from webhooks.inbound import monitoring, pruning, reruns, review
from webhooks.inbound.handlers.publish import PublishEvent
from webhooks.inbound.models import Provider, Receipt, Rule, Transition
from webhooks.models import Event, EventType


def send_everything_to_the_shop():
    Rule.objects.update(options=CAPTURED | {"merchant": "=shop"})


def fail_after_publishing(monkeypatch, error):
    publish = PublishEvent.run_all

    def run(*arguments):
        publish(*arguments)
        raise error

    monkeypatch.setattr(PublishEvent, "run_all", run)


@pytest.fixture
def unfit(stripe):
    stripe.sign(payment_intent("evt_odd", id="pi_1", metadata={})).send()
    return Receipt.objects.get()


@pytest.mark.parametrize(
    ("intent", "cause"),
    [
        ({"metadata": {}}, "merchant: is required"),
        ({"metadata": {"merchant": "nobody"}}, "there is no merchant 'nobody'"),
        ({"metadata": {"merchant": "a\0b"}}, "merchant: must be one line"),
        ({"metadata": {"merchant": "shop", "order_id": "x" * 300_000}}, "data: is 300,"),
        ({"amount_received": None}, "data.amount: is required"),
        ({"amount_received": 49.99}, "data.amount: "),
        ({"currency": 978}, "data.currency: upper cannot take the value at data.object.currency"),
        ({"id": None}, "data.object.id: is missing"),
    ],
)
def test_an_event_that_does_not_fit_its_rule_is_acknowledged_and_kept(stripe, intent, cause):
    delivery = stripe.sign(payment_intent(**intent))
    assert [delivery.send().status_code for _ in range(2)] == [200, 200]
    receipt = Receipt.objects.get()
    assert (receipt.outcome, bytes(receipt.body)) == ("unfit", delivery.body)
    assert cause in receipt.detail
    assert (Event.objects.count(), Transition.objects.count()) == (0, 0)
    assert monitoring.awaiting_a_fix() == "Waiting for a person: acquirer (1)."


def test_a_cause_that_quotes_awkward_text_is_stored_as_one_line(stripe):
    schema = {"properties": {"metadata": {"additionalProperties": {"type": "string"}}}}
    EventType.objects.update(schema=schema)
    data = CAPTURED["data"] | {"metadata": "data.object.extra"}
    Rule.objects.update(options=CAPTURED | {"data": data})
    assert stripe.sign(payment_intent(extra={"a\0\nb": 1})).send().status_code == 200
    assert Receipt.objects.get().detail.startswith(r"data.metadata.a\x00\nb: ")


@pytest.mark.parametrize("error", [KeyError, RuntimeError, IntegrityError, Merchant.DoesNotExist])
def test_an_event_that_a_handler_trips_over_is_kept_and_its_work_undone(stripe, monkeypatch, error):
    fail_after_publishing(monkeypatch, error("4111 1111"))
    assert stripe.sign().send().status_code == 200
    receipt = Receipt.objects.get()
    assert receipt.outcome == "unfit"
    assert error.__name__ in receipt.detail
    assert "4111" not in receipt.detail
    assert (Event.objects.count(), Transition.objects.count()) == (0, 0)


@pytest.mark.parametrize("error", [OperationalError, Busy, TimeoutError])
def test_a_fault_that_passes_is_still_left_to_the_providers_retry(stripe, monkeypatch, error):
    fail_after_publishing(monkeypatch, error("Not now."))
    assert stripe.sign().send().status_code == 503
    assert not Receipt.objects.exists()


def test_it_runs_once_when_the_rule_is_right(unfit):
    assert reruns.run_again(unfit, STAFF).outcome == "unfit"
    send_everything_to_the_shop()
    reruns.run_again(unfit, STAFF)
    with pytest.raises(Conflict):
        reruns.run_again(unfit, STAFF)

    unfit.refresh_from_db()
    assert (unfit.outcome, unfit.body, unfit.reviewed_by) == ("handled", None, "operator")
    assert Event.objects.get().payment_id == "pi_1"
    assert monitoring.awaiting_a_fix() == ""
    entries = AuditEntry.objects.filter(action="inbound.run_again").order_by("id")
    assert [entry.detail for entry in entries] == [
        {"event_id": "evt_odd", "outcome": outcome} for outcome in ("unfit", "handled")
    ]


def test_running_it_again_does_not_repeat_a_change_made_meanwhile(stripe, unfit):
    stripe.sign(payment_intent(id="pi_1")).send()
    send_everything_to_the_shop()
    assert reruns.run_again(unfit, STAFF).outcome == "already_done"
    assert Event.objects.count() == 1


def test_an_event_that_matches_no_rule_is_kept_without_an_alert(stripe):
    stripe.sign(payment_intent(type="charge.captured")).send()
    assert monitoring.awaiting_a_fix() == ""
    add_rule(stripe, "charge.captured")
    assert reruns.run_again(Receipt.objects.get(), STAFF).outcome == "handled"
    assert Event.objects.count() == 1


def test_an_ignored_test_event_can_be_run_once_tests_are_acted_on(stripe):
    stripe.sign(payment_intent() | {"livemode": False}).send()
    Provider.objects.update(acts_on_tests=True)
    assert reruns.run_again(Receipt.objects.get(), STAFF).outcome == "handled"


def test_a_late_delivery_cannot_be_run_in_place_of_its_approval(stripe):
    allow_late(stripe, "charge.captured")
    stripe.sign(payment_intent(type="charge.captured"), age=900).send()
    receipt = Receipt.objects.get()
    with pytest.raises(Conflict):
        reruns.run_again(receipt, STAFF)

    assert review.approve(receipt, STAFF).outcome == "ignored"
    add_rule(stripe, "charge.captured")
    assert reruns.run_again(receipt, STAFF).outcome == "handled"


def test_one_that_waits_for_a_person_is_never_pruned(stripe, unfit, time_machine):
    time_machine.move_to(timezone.now() + timedelta(days=1000))
    pruning.prune()
    send_everything_to_the_shop()
    assert reruns.run_again(unfit, STAFF).outcome == "handled"

    # Its "once per" record is as new as the event that it has just published.
    pruning.prune()
    assert Transition.objects.exists()
    time_machine.shift(timedelta(days=184))
    pruning.prune()
    assert not Receipt.objects.exists()


def test_an_ignored_events_body_goes_when_our_own_events_do(stripe, time_machine):
    stripe.sign(payment_intent(type="customer.created")).send()
    time_machine.move_to(timezone.now() + timedelta(days=29))
    pruning.prune()
    assert Receipt.objects.get().body

    time_machine.shift(timedelta(days=2))
    pruning.prune()
    assert Receipt.objects.get().body is None
    with pytest.raises(Conflict, match="no longer kept"):
        reruns.run_again(Receipt.objects.get(), STAFF)
