"""Providers' events whose merchant has been deleted, or whose event has been erased."""

import json

import pytest
from django.utils import timezone

from tests import dump
from tests.inbound.conftest import STAFF, add_rule, messages_on
from tests.inbound.senders import CAPTURED, payment_intent
from webhooks.history.selections import Selection
from webhooks.inbound import erasing, monitoring, relay, reruns, trials
from webhooks.inbound.models import Provider, Receipt, Rule, Transition
from webhooks.models import BulkJob, Event
from webhooks.support import event_erasure, jobs, leaving

MARK = "private-mark"


def delete(merchant_id):
    leaving.delete(STAFF, merchant_id)
    jobs.run()


def outcomes():
    return list(Receipt.objects.order_by("id").values_list("outcome", flat=True))


def test_a_later_event_is_acknowledged_and_dropped_with_no_alert(stripe, caplog):
    delete("shop")
    delivery = stripe.sign(payment_intent("evt_1", description=MARK))

    assert [delivery.send().status_code for _ in range(2)] == [200, 200]

    receipt = reruns.selected(Receipt.objects.all(), Selection(q="evt_1")).get()
    assert (receipt.outcome, receipt.body) == ("dropped", None)
    assert "merchant was deleted" in receipt.detail
    assert (monitoring.awaiting_a_fix(), caplog.text, dump.holding(MARK)) == ("", "", set())


def test_the_search_goes_on_in_steps_and_spares_other_merchants(stripe, merchant, monkeypatch):
    monkeypatch.setattr(erasing, "SEARCHED_AT_ONCE", 3)
    monkeypatch.setattr(erasing, "READ_AT_ONCE", 2)
    owners = ["shop", "shop", "shop", "acme", "nobody", "acme", "acme", "acme", "shop"]
    for owner in owners:
        stripe.sign(payment_intent(type="charge.succeeded", metadata={"merchant": owner})).send()

    delete("shop")

    assert outcomes() == ["dropped" if owner == "shop" else "ignored" for owner in owners]


@pytest.mark.parametrize(("other_rule", "outcome"), [("=shop", "dropped"), ("=acme", "ignored")])
def test_a_provider_that_serves_one_merchant_has_no_events_but_that_ones(
    stripe, merchant, other_rule, outcome
):
    Rule.objects.update(options=CAPTURED | {"merchant": "=shop"})
    add_rule(stripe, "paid", options=CAPTURED | {"merchant": other_rule})
    stripe.sign(payment_intent(type="customer.created", metadata={})).send()

    delete("shop")

    assert outcomes() == [outcome]


def test_the_receipt_of_an_event_that_has_been_pruned_is_erased_too(stripe):
    stripe.sign(payment_intent(id=MARK)).send()
    Event.objects.all().delete()

    delete("shop")

    assert (outcomes(), dump.holding(MARK)) == (["handled"], set())


def test_one_that_was_being_recorded_while_the_job_ran_is_erased_afterwards(stripe):
    stripe.sign(payment_intent(type="charge.succeeded", description=MARK)).send()
    uncommitted = Receipt.objects.get()
    Receipt.objects.all().delete()
    delete("shop")
    uncommitted.save()

    leaving.resume_erasures()

    assert dump.holding(MARK) == set()


def test_a_merchant_that_an_earlier_release_deleted_is_erased_once_more(stripe, clock):
    stripe.sign(payment_intent(amount_received=None, description=MARK)).send()
    Receipt.objects.update(merchant=None)
    leaving.delete(STAFF, "shop")
    BulkJob.objects.update(status="FINISHED", finished_at=timezone.now())
    clock.shift(2 * leaving.WATCHED)

    for _ in range(2):
        leaving.resume_erasures()
        jobs.run()

    assert (BulkJob.objects.count(), dump.holding(MARK)) == (2, set())


@pytest.mark.parametrize("test", [False, True])
def test_an_erased_event_is_not_published_anew(stripe, test):
    Provider.objects.update(acts_on_tests=True)
    first, second = (payment_intent(id, id=MARK) | {"livemode": not test} for id in ("71", "72"))
    stripe.sign(first | {"type": "mistyped"}).send()
    Receipt.objects.update(event_type=first["type"])
    reruns.run_again(Receipt.objects.get(), STAFF)

    event_erasure.erase(STAFF, Event.objects.get())

    assert [stripe.sign(each).send().status_code for each in (first, second)] == [200, 200]
    assert outcomes() == ["handled", "dropped"]
    assert (Event.objects.count(), Transition.objects.count()) == (1, 1)
    assert dump.holding(MARK) | dump.holding('"71"') == set()
    assert "has been erased" in trials.run(Rule.objects.get(), json.dumps(second).encode()).summary


def test_an_erased_event_that_outlives_its_receipt_is_not_kept_again(stripe):
    delivery = stripe.sign(payment_intent(id=MARK))
    delivery.send()
    event_erasure.erase(STAFF, Event.objects.get())
    Receipt.objects.all().delete()

    assert delivery.send().status_code == 200

    assert (outcomes(), dump.holding(MARK)) == (["dropped"], set())


@pytest.mark.postgresql
def test_another_service_still_gets_its_forwards_which_are_then_erased(stripe, broker):
    add_rule(stripe, "charge.*", "forward", {"task": "ledger.book", "queue": "ledger"})
    stripe.sign(payment_intent("evt_before", "charge.refunded", description=MARK)).send()
    delete("shop")
    stripe.sign(payment_intent("evt_after", "charge.disputed", description=MARK)).send()

    relay.send_due()

    sent = [json.loads(message.body)[1] for message in messages_on(broker, "ledger")]
    assert [(each["event_id"], MARK in each["body"]) for each in sent] == [
        ("evt_before", True),
        ("evt_after", True),
    ]
    assert dump.holding(MARK) == set()
