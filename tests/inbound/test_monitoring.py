from datetime import timedelta
from unittest.mock import Mock

import pytest
from django.db import OperationalError
from django.utils import timezone

from tests.inbound.conftest import STAFF, allow_late
from tests.inbound.senders import payment_intent
from webhooks.inbound import counts, review
from webhooks.inbound.handlers.publish import PublishEvent
from webhooks.inbound.models import Receipt
from webhooks.models import Tally
from webhooks.operations import alerts, metrics


def firing():
    counts.flush()
    inbound = (alert for alert in alerts.ALERTS if "Inbound" in alert.name)
    found = {alert.name.removeprefix("WebhooksInbound"): alert.find() for alert in inbound}
    return {name: findings[""] for name, findings in found.items() if findings}


def test_the_metrics_add_up_every_provider(stripe, make_sender):
    delivery = stripe.sign()
    for one in (delivery, delivery, stripe.sign(age=900), make_sender(name="other").sign(age=900)):
        one.send()
    counts.flush()
    assert set(metrics.exposition().decode().splitlines()) >= {
        'webhooks_inbound_accepted_total{outcome="handled"} 1.0',
        'webhooks_inbound_accepted_total{outcome="duplicate"} 1.0',
        'webhooks_inbound_rejected_total{reason="late"} 2.0',
        'webhooks_inbound_rejected_total{reason="bad_signature"} 0.0',
    }


@pytest.mark.parametrize(
    ("earlier", "now", "rising"), [(0, 9, False), (100, 10, True), (130, 10, False)]
)
def test_a_rise_in_rejections_is_an_alert(stripe, earlier, now, rising):
    minute = timezone.now() - timedelta(hours=2)
    Tally.objects.create(
        metric="inbound_rejected", label="x late", minute=minute, count=earlier, total=0
    )
    for _ in range(now):
        stripe.sign(age=900).send()
    sentence = "Rejected in the last 10 minutes: acquirer late (10)."
    assert firing() == ({"RejectionsRising": sentence} if rising else {})


def test_authentic_events_that_keep_failing_are_an_alert(stripe, monkeypatch):
    monkeypatch.setattr(PublishEvent, "run_all", Mock(side_effect=OperationalError))
    delivery = stripe.sign()
    for _ in range(3):
        assert firing() == {}
        delivery.send()
    assert firing() == {"Failing": "In the last hour: acquirer failed (3)."}


def test_an_event_that_does_not_fit_is_an_alert_and_one_with_no_rule_is_not(stripe):
    stripe.sign(payment_intent(type="customer.created")).send()
    assert firing() == {}
    stripe.sign(payment_intent(metadata={})).send()
    assert firing() == {"Unfit": "Waiting for a person: acquirer (1)."}


def test_an_unseen_signature_version_is_an_alert(stripe):
    delivery = stripe.sign()
    delivery.but({"Stripe-Signature": delivery.headers["Stripe-Signature"] + ",v2=00"}).send()
    assert firing() == {"UnknownVersion": "Such requests in the last hour: acquirer (1)."}


def test_a_late_delivery_is_an_alert_until_it_is_reviewed(stripe):
    allow_late(stripe)
    for age in (0, 900, 900):
        stripe.sign(age=age).send()
    assert firing() == {"AwaitingReview": "Waiting for review: acquirer (2)."}
    assert b"\nwebhooks_inbound_in_review 2.0\n" in metrics.exposition()

    first, second = Receipt.objects.filter(freshness="late")
    review.approve(first, STAFF)
    review.decline(second, STAFF, "It is not in the settlement report.")
    assert firing() == {}
