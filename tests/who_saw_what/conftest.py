"""A service in which every payload, request and answer holds a marker."""

from dataclasses import dataclass

import pytest
from django.db.models import Model

from testbed import Answer, payment
from tests.admin.conftest import log_in, operations, root, support, viewer
from tests.api.conftest import fresh_rate_limits, looked_up, openapi, platform, shop
from tests.inbound.conftest import allow_late, make_sender, stripe
from tests.inbound.senders import payment_intent
from tests.who_saw_what.markers import ANSWER, ANSWER_HEADER, PAYLOAD, PROVIDERS, REJECTED
from webhooks.inbound.models import Receipt
from webhooks.models import Delivery, Notice, RejectedPublish
from webhooks.publishing import task_intake

__all__ = [
    "fresh_rate_limits",
    "log_in",
    "looked_up",
    "make_sender",
    "openapi",
    "operations",
    "platform",
    "root",
    "shop",
    "stripe",
    "support",
    "viewer",
]


@dataclass
class Marked:
    event: Model
    delivery: Delivery
    rejected: RejectedPublish
    receipt: Receipt
    notice: Notice


@pytest.fixture
def marked(merchant, endpoint, make_endpoint, receiver, publish, dispatch, stripe):
    receiver.answer(Answer(404, {"X-Trace": ANSWER_HEADER}, ANSWER.encode()))
    # Pages explain why a filter left an event out, and a schema why it refused one.
    unmet = [{"field": "metadata.note", "op": "eq", "value": "other"}]
    make_endpoint(receiver.url("/filtered"), filters=unmet)
    delivery_of = publish(data=payment(metadata={"note": PAYLOAD})).id
    dispatch()
    for task_id, data in enumerate([payment(amount=REJECTED), payment(currency=REJECTED)]):
        event = {"merchant": "acme", "type": "payment.captured", "data": data}
        task_intake.accept_one(str(task_id), (), event)
    stripe.sign(payment_intent("evt_unfit", amount_received=PROVIDERS, amount=PROVIDERS)).send()
    allow_late(stripe)
    stripe.sign(payment_intent("evt_late", description=PROVIDERS), age=7200).send()
    assert Receipt.objects.get(event_id="evt_unfit").outcome == Receipt.Outcome.UNFIT
    delivery = Delivery.objects.get(event=delivery_of)
    return Marked(
        delivery.event,
        delivery,
        RejectedPublish.objects.get(task_id="0"),
        Receipt.objects.get(event_id="evt_late"),
        Notice.objects.create(merchant=merchant, subject="Failing", body=f"It said {ANSWER}."),
    )
