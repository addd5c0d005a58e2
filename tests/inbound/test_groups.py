"""Requests that arrive together share a transaction, and each still has its own result."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.inbound.conftest import add_rule
from tests.inbound.senders import payment_intent
from webhooks.inbound import receiving
from webhooks.inbound.handlers.forward import ForwardToTask
from webhooks.inbound.models import Receipt
from webhooks.models import Event


def send_together(sender, deliveries):
    requests = [
        receiving.incoming(each.path, {k.lower(): v for k, v in each.headers.items()}, each.body)
        for each in deliveries
    ]
    return [answer.status_code for answer in receiving.answer_all(sender.name, requests)]


def test_a_forged_repeated_unfit_or_failing_event_touches_no_other(stripe, monkeypatch):
    def away(*arguments):
        raise TimeoutError

    monkeypatch.setattr(ForwardToTask, "run", away)
    add_rule(stripe, "charge.*", "forward", {"task": "ledger.book"})
    events = [
        payment_intent("good", id="pi_1"),
        payment_intent("good", id="pi_1"),
        payment_intent("same-payment", id="pi_1"),
        payment_intent("unfit", id="pi_2", metadata={}),
        payment_intent("after-the-unfit", id="pi_2"),
        payment_intent("no-rule", type="invoice.paid"),
        payment_intent("failing", type="charge.captured"),
    ]
    forged = stripe.with_new_key("forger").sign(payment_intent("forged"))

    statuses = send_together(stripe, [forged, *map(stripe.sign, events)])

    assert statuses == [400, *[200] * 6, 503]
    assert dict(Receipt.objects.values_list("event_id", "outcome")) == {
        "good": "handled",
        "same-payment": "already_done",
        "unfit": "unfit",
        "after-the-unfit": "handled",
        "no-rule": "ignored",
    }
    published = Receipt.objects.exclude(published_as=None).values_list("published_as", "object_id")
    assert set(published) == set(Event.objects.values_list("id", "payment_id"))
    assert Event.objects.count() == 2


def test_a_larger_group_takes_no_more_statements(stripe):
    counts = []
    for size in (1, 2, 20):
        with CaptureQueriesContext(connection) as queries:
            assert send_together(stripe, [stripe.sign() for _ in range(size)]) == [200] * size
        counts.append(len(queries))

    assert counts[1] == counts[2]
