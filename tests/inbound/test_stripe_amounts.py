"""Merchants get ISO 4217 minor units, whatever units Stripe counts a currency in."""

import json

import pytest

from tests.inbound.conftest import add_rule
from tests.inbound.senders import CAPTURED, payment_intent
from webhooks.inbound.models import Forward, Receipt
from webhooks.models import Event

NO_DECIMALS = "bif clp djf gnf jpy kmf krw pyg rwf vnd vuv xaf xof xpf"
# The decimals that Stripe's page on currencies gives, and those of ISO 4217.
DECIMALS = {
    **dict.fromkeys(NO_DECIMALS.split(), (0, 0)),
    **dict.fromkeys(["bhd", "jod", "kwd", "omr", "tnd"], (3, 3)),
    **dict.fromkeys(["eur", "huf", "twd"], (2, 2)),
    **dict.fromkeys(["isk", "ugx", "ISK"], (2, 0)),
    "mga": (0, 2),
}


def published():
    return json.loads(bytes(Event.objects.get().body))["data"]


def test_the_documented_rule_gives_iso_minor_units_in_every_special_currency(stripe):
    for currency, (theirs, _) in DECIMALS.items():
        intent = payment_intent(id=currency, currency=currency, amount_received=1234 * 10**theirs)
        stripe.sign(intent).send()
    data = [json.loads(bytes(event.body))["data"] for event in Event.objects.all()]
    assert {one["payment_id"]: one["amount"] for one in data} == {
        currency: 1234 * 10**iso for currency, (_, iso) in DECIMALS.items()
    }


def test_each_amount_is_converted_by_its_own_currency_and_nothing_else_is(stripe):
    picked = {
        "fee": "data.object.application_fee_amount | text",
        "tip": "data.object.amount_details.tip.amount",
        "total": "data.object.lines.0.total",
        "quantity": "data.object.lines.0.quantity",
        "settled": "data.object.balance_transaction.net",
        "shown": "data.object.presentment_details.presentment_amount",
        "note": "data.object.metadata.amount",
        "created": "created",
    }
    add_rule(stripe, "paid", options=CAPTURED | {"data": CAPTURED["data"] | {"metadata": picked}})
    intent = {
        "currency": "isk",
        "amount_received": 50_000,
        "application_fee_amount": 1500,
        "amount_details": {"tip": {"amount": 700}},
        "lines": [{"total": 900, "quantity": 200}],
        "balance_transaction": {"currency": "eur", "net": 300},
        "presentment_details": {"presentment_currency": "mga", "presentment_amount": 4},
        "metadata": {"merchant": "shop", "amount": "500"},
    }
    stripe.sign(payment_intent(type="paid", **intent)).send()
    assert published()["metadata"] == {
        "fee": "15",
        "tip": 7,
        "total": 9,
        "quantity": 200,
        "settled": 300,
        "shown": 400,
        "note": "500",
        "created": 1776429296,
    }


def test_amounts_inside_a_copied_object_or_list_are_converted_too(stripe):
    picked = {"lines": "data.object.lines", "usd": "data.object.currency_options.usd.unit_amount"}
    picked["options"] = "data.object.currency_options"
    add_rule(stripe, "paid", options=CAPTURED | {"data": CAPTURED["data"] | {"metadata": picked}})
    intent = {
        "currency": "isk",
        "amount_received": 500,
        "lines": [{"total": 900, "quantity": 200}, {"currency": "eur", "total": 900}],
        "currency_options": {"usd": {"unit_amount": 700}, "mga": {"unit_amount": 7}},
    }
    stripe.sign(payment_intent(type="paid", **intent)).send()
    assert published()["metadata"] == {
        "lines": [{"total": 9, "quantity": 200}, {"currency": "eur", "total": 900}],
        "usd": 700,
        "options": {"usd": {"unit_amount": 700}, "mga": {"unit_amount": 700}},
    }


def test_a_fraction_of_the_smallest_unit_is_never_rounded(stripe):
    stripe.sign(payment_intent(currency="isk", amount_received=550)).send()
    assert Receipt.objects.get().outcome == "unfit"
    assert Receipt.objects.get().detail.startswith("data.amount: is not a whole number of ISK")


@pytest.mark.parametrize("scheme", ["standard-webhooks", "payment-webhooks"])
def test_other_providers_amounts_are_copied(make_sender, scheme):
    make_sender(scheme).sign(payment_intent(currency="isk", amount_received=500)).send()
    assert published()["amount"] == 500


def test_a_forwarded_body_stays_as_stripe_wrote_it(stripe):
    add_rule(stripe, "paid", "forward", {"task": "ledger.book"})
    delivery = stripe.sign(payment_intent(type="paid", currency="isk", amount_received=500))
    delivery.send()
    assert Forward.objects.get().body == delivery.body.decode()
