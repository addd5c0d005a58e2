import pytest

from merchants.models import AuditEntry, Merchant
from tests.admin.pages import PRIVATE_DATA, last_change
from tests.inbound.conftest import add_rule, provider_of
from tests.inbound.senders import payment_intent
from webhooks.inbound import reruns
from webhooks.inbound.models import Receipt
from webhooks.models import Event
from webhooks.support import jobs

RECEIPTS = "/admin/inbound/receipt/"


def send(sender, event_id, merchant="new", **intent):
    sender.sign(payment_intent(event_id, metadata={"merchant": merchant}, **intent)).send()
    return Receipt.objects.get(event_id=event_id)


def outcomes():
    return dict(Receipt.objects.values_list("event_id", "outcome"))


@pytest.fixture
def add_merchant():
    return lambda: Merchant.objects.create(id="new", name="New", email="new@merchant.example")


def test_staff_see_why_an_event_did_not_fit_and_run_it_again(
    operations, viewer, stripe, add_merchant
):
    receipt = send(stripe, "evt_odd", description=PRIVATE_DATA)
    assert "1 to run again or dismiss" in viewer.open(provider_of(stripe))
    assert "there is no merchant 'new'" in viewer.open(receipt)
    assert PRIVATE_DATA not in viewer.open(receipt)
    assert PRIVATE_DATA in operations.open(receipt).shown()
    assert "had no effect" in operations.press(receipt, "run_again")

    add_merchant()
    assert "operations ran it again" in operations.press(receipt, "run_again")
    assert last_change() == ("operations", "inbound.run_again", "/v1/inbound/acquirer")
    assert "cannot be run again: handled" in operations.press(receipt, "run_again")
    assert Event.objects.count() == 1


def test_a_selection_is_run_again_as_one_job(
    operations, stripe, make_sender, add_merchant, monkeypatch
):
    monkeypatch.setattr(reruns, "STEP", 2)
    for name in ("stuck", "stuck too"):
        send(stripe, name, "nobody")
    send(stripe, "unfit")
    send(stripe, "no rule", type="charge.captured")
    send(stripe, "handled", "shop")
    send(make_sender(name="neighbour"), "theirs")
    operations.press(send(stripe, "dismissed"), "dismiss", reason="Refunded.")
    url = f"{RECEIPTS}replay/?provider={provider_of(stripe).id}"
    question = operations.open(url)
    assert "4 events" in question
    send(stripe, "not counted")
    add_merchant()
    add_rule(stripe, "charge.captured")

    for _ in range(2):
        operations.post(url, counted_at=question.hidden("counted_at"))
    assert last_change()[:2] == ("operations", "receipts.started")
    jobs.run()

    assert outcomes() == {
        **dict.fromkeys(["unfit", "no rule", "handled"], "handled"),
        **dict.fromkeys(["stuck", "stuck too", "theirs", "not counted"], "unfit"),
        "dismissed": "dismissed",
    }
    assert Event.objects.count() == 3
    runs = AuditEntry.objects.filter(action="inbound.run_again", detail__outcome="handled")
    assert sorted(run.detail["event_id"] for run in runs) == ["no rule", "unfit"]


def test_a_selection_is_dismissed_with_a_reason(operations, stripe, make_sender, add_merchant):
    receipt = send(stripe, "odd")
    send(stripe, "no rule", type="customer.created")
    send(make_sender(name="neighbour"), "theirs")
    url = f"{RECEIPTS}dismiss/?provider={provider_of(stripe).id}"
    counted_at = operations.open(url).hidden("counted_at")
    send(stripe, "not counted")

    assert "is required" in operations.post(url, counted_at=counted_at)
    assert "Dismissed 1 event." in operations.post(url, counted_at=counted_at, reason="Not ours.")
    assert last_change()[:2] == ("operations", "inbound.dismissed")
    assert outcomes() == {
        "odd": "dismissed",
        "no rule": "ignored",
        "theirs": "unfit",
        "not counted": "unfit",
    }
    add_merchant()
    assert "It is handled." in operations.press(receipt, "run_again")
