import hashlib
from datetime import timedelta

import pytest
from django.utils import timezone

from tests.admin.pages import PRIVATE_DATA, last_change
from tests.inbound.conftest import STAFF, add_key, add_rule, provider_of
from tests.inbound.senders import payment_intent
from webhooks.inbound import keyring
from webhooks.inbound.models import Forward, Key, LateException, Receipt
from webhooks.models import Event

NEW_EXCEPTION = "/admin/inbound/lateexception/new/"
ROUTE = "/v1/inbound/acquirer"


def terms(sender, **changes):
    return {
        "provider": provider_of(sender).id,
        "event_type": " payment_intent.succeeded ",
        "compensating_control": "Compare with\r\nthe settlement report.",
        "risk_owner": "Payments risk",
        "remediation_owner": "Integrations",
        "expires_at": f"{timezone.now() + timedelta(days=7):%Y-%m-%d}",
    } | changes


def test_the_ledger_is_searched_by_each_thing_that_it_records(viewer, stripe, late, make_sender):
    first = stripe.sign(payment_intent("evt_first", id="pi_1"))
    first.send()
    add_key(stripe.with_new_key("second"))
    stripe.sign(payment_intent("evt_again", id="pi_1")).send()
    other = make_sender(name="neighbour").with_new_key("theirs")
    add_key(other)
    other.sign(payment_intent("evt_other")).send()

    def found(**query):
        words = viewer.open(Receipt, **query).text.split()
        return [word.removeprefix("evt_") for word in words if word.startswith("evt_")]

    assert found() == ["other", "again", "first", "late"]
    assert found(q=" evt_first\n") == ["first"]
    assert found(q=hashlib.sha256(first.body).hexdigest().upper()) == ["first"]
    assert found(q="pi_1") == ["again", "first"]
    assert found(provider=provider_of(other).id) == found(key_id="theirs") == ["other"]
    assert found(signature="retiring") == found(outcome="already_done") == ["again"]
    assert found(freshness="late") == ["late"]
    assert found(until="2020-01-01") == found(q="a\0") == found(provider="9" * 30) == []


def test_a_receipt_leads_to_the_event_that_it_published(viewer, stripe):
    stripe.sign(payment_intent("<b>evt</b>")).send()
    page = viewer.open(Receipt.objects.get())
    assert page.links(str(Event.objects.get().id))
    assert "<b>evt" not in page.html + viewer.open(Receipt).html


def test_an_exception_is_granted_and_ended(operations, stripe):
    assert "In force" in operations.post(NEW_EXCEPTION, **terms(stripe))
    assert last_change() == ("operations", "inbound.exception_granted", ROUTE)
    assert stripe.sign(age=900).send().status_code == 200
    assert "1 waiting for review" in operations.open(provider_of(stripe))

    assert "Ended" in operations.press(LateException.objects.get(), "end")
    assert last_change() == ("operations", "inbound.exception_ended", ROUTE)
    assert stripe.sign(age=900).send().status_code == 400


def test_an_exception_needs_each_of_its_terms(operations, stripe):
    for name in terms(stripe):
        assert "is required" in operations.post(NEW_EXCEPTION, **terms(stripe, **{name: ""}))
    assert not LateException.objects.exists()


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ({"expires_at": "01/02/2031"}, "“Expiry” must be a date"),
        ({"expires_at": "2020-01-01"}, "must be in the future"),
        ({"event_type": "a.b, a.c"}, "must be one type"),
    ],
)
def test_a_wrong_exception_is_refused_with_the_cause(operations, stripe, typed, cause):
    assert cause in operations.post(NEW_EXCEPTION, **terms(stripe, **typed))
    assert not LateException.objects.exists()


def test_a_late_delivery_is_approved_once(operations, late):
    page = operations.open(late)
    assert "Compare with the settlement report." in page
    assert PRIVATE_DATA in page.shown()
    assert "has been retired" not in page

    assert "operations approved it" in operations.press(late, "approve")
    assert last_change() == ("operations", "inbound.approved", ROUTE)
    assert "not waiting for review" in operations.press(late, "approve")
    assert "not waiting for review" in operations.press(late, "reject", reason="Too late")
    assert Event.objects.count() == 1


def test_a_late_delivery_is_rejected_with_a_reason(operations, late):
    assert "is required" in operations.press(late, "reject")
    page = operations.press(late, "reject", reason="Not in the report.")
    assert "operations rejected it" in page
    assert "Not in the report." in page
    assert PRIVATE_DATA not in page.shown()
    assert last_change() == ("operations", "inbound.rejected", ROUTE)
    assert not Event.objects.exists()


def test_an_approval_that_fails_says_why_and_can_be_repeated(operations, stripe, late):
    stripe.sign(payment_intent("evt_odd", metadata={"merchant": "nobody"}), age=900).send()
    page = operations.press(Receipt.objects.get(event_id="evt_odd"), "approve")
    assert "no merchant 'nobody'" in page
    assert page.links("/approve/")


def test_a_reviewer_is_warned_of_a_key_retired_meanwhile(operations, stripe, late):
    keyring.retire(Key.objects.get(), STAFF)
    add_key(stripe.with_new_key("first"))
    assert "Its key has been retired" in operations.open(late)


def test_a_lost_message_is_forwarded_again(operations, stripe):
    add_rule(stripe, "charge.*", "forward", {"task": "ledger.book"})
    stripe.sign(payment_intent(type="charge.refunded")).send()
    Forward.objects.update(sent_at=timezone.now())
    receipt = Receipt.objects.get()
    assert operations.open(receipt).links("forward_again")

    assert "has not taken it yet" in operations.press(receipt, "forward_again")
    assert last_change() == ("operations", "inbound.forwarded_again", ROUTE)
