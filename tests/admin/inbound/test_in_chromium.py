"""docs/inbound.md, followed in a real browser."""

import json
from datetime import timedelta

from django.utils import timezone
from playwright.sync_api import expect

from merchants.models import Merchant
from tests.admin.browsing import follow, open_as, press, sees
from tests.inbound.senders import CAPTURED, Sender, payment_intent
from webhooks.models import Event

SUCCEEDED = "payment_intent.succeeded"


def send(sender, event_id, age=0):
    return sender.sign(payment_intent(event_id, id=f"pi_{event_id}"), age=age).send().status_code


def save(page, values):
    for label, value in values.items():
        field = page.get_by_label(label, exact=True)
        if field.evaluate("field => field.tagName") == "SELECT":
            field.select_option(value)
        else:
            field.fill(value)
    press(page, "Save")


def test_operations_sets_up_stripe_and_approves_a_late_delivery(live_server, operations, page):
    stripe = Sender("stripe", "stripe")
    Merchant.objects.create(id="shop", name="Shop", email="shop@merchant.example")
    open_as(page, operations, live_server, "/admin/")
    follow(page, "Providers")
    follow(page, "Add a provider…")
    save(page, {"Name": "stripe", "Scheme": "Stripe"})
    sees(page, "/v1/inbound/stripe")
    follow(page, "Add a rule…")
    rule = {"Event type": SUCCEEDED, "Handler": "publish", "Once per": "data.object.id"}
    save(page, rule | {"Options": json.dumps(CAPTURED | {"type": "captured"}, indent=2)})
    sees(page, "not in the catalogue")
    expect(page.get_by_label("Options")).to_be_focused()
    page.get_by_label("Options").fill(json.dumps(CAPTURED, indent=2))
    page.get_by_label("An event to try it on").fill(json.dumps(payment_intent()))
    press(page, "Try it on the event")
    expect(page.get_by_text("It would publish this for shop")).to_be_in_viewport()
    press(page, "Save")
    follow(page, "Add a key…")
    save(page, {"Key": stripe.secret})
    sees(page, "Receiving")
    assert (send(stripe, "evt_1"), send(stripe, "evt_2", age=7200)) == (200, 400)

    follow(page, "Late exceptions")
    follow(page, "Add an exception…")
    terms = {
        "Provider": "stripe",
        "Event type": SUCCEEDED,
        "Compensating control": "Find the payment in the settlement report.",
        "Risk owner": "Payments risk",
        "Remediation owner": "Integrations",
        "Expiry": f"{timezone.now() + timedelta(days=30):%Y-%m-%d}",
    }
    save(page, terms)
    sees(page, "In force")
    assert send(stripe, "evt_2", age=7200) == 200
    follow(page, "Providers")
    follow(page, "1 in review")
    follow(page, "evt_2")
    sees(page, "settlement report")
    assert Event.objects.count() == 1
    follow(page, "Approve…")
    press(page, "Approve")
    follow(page, "See where it went")
    sees(page, "pi_evt_2")
    assert [event.type for event in Event.objects.all()] == ["payment.captured"] * 2
