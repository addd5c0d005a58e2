"""Every field is marked, the data is erased, and the whole database is searched for the mark."""

import json

import pytest
from django.utils import timezone

from merchants import api_keys, audit
from testbed import Answer
from tests import dump
from tests.api.calls import answer, event, refusal
from tests.captures import V1, V2, predicate, put
from tests.inbound.conftest import add_rule, allow_late
from tests.inbound.senders import payment_intent
from tests.steps import STAFF, suspend
from webhooks import endpoints
from webhooks.health import endpoint_notices
from webhooks.history import replay
from webhooks.history.selections import Selection
from webhooks.inbound import reruns
from webhooks.inbound.models import Forward, Receipt, Rule
from webhooks.models import BulkJob, Endpoint, Event, Notice, RejectedPublish
from webhooks.operations import incidents
from webhooks.publishing import rejections, task_intake, task_messages
from webhooks.support import jobs, rejected_publishes

# One mark is in the payments, and the other in what is the merchant's own.
PAYER, OWN = "payers-mark", "merchants-mark"
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
MARKED = {"payment_id": f"pay-{PAYER}", "order_id": PAYER, "metadata": {"card": PAYER, PAYER: 1}}
VERSIONS = {"1": V1 | MARKED, "2": V2 | MARKED}
PAYMENT = event(data=None, versions=VERSIONS, subject=PAYER, idempotency_key=f"key-{PAYER}")


def misspelt(field, spelling):
    return {spelling if name == field else name: value for name, value in PAYMENT.items()}


def from_the_provider(name, type="payment_intent.succeeded", **intent):
    about = {"id": f"pi_{PAYER}", "metadata": {"merchant": "acme", "order_id": PAYER}}
    return payment_intent(f"evt_{name}_{PAYER}", type, **about | intent)


def publish_in_every_way(stripe):
    """Everything here is a copy of one of two payments."""
    for field, spelling in (
        ("merchant", "merchant_id"),
        ("merchant", "marchant"),
        ("type", "typ"),
        ("versions", "verions"),
        ("idempotency_key", "idempotencyKey"),
    ):
        task_intake.accept_one(f"{spelling}-{PAYER}", (), misspelt(field, spelling))
    task_intake.accept_one(f"again-{PAYER}", (), PAYMENT | {"subject": f"other {PAYER}"})
    # The first row of a batch that has expired holds the bytes of all its events.
    events = [event(merchant="shop"), PAYMENT]
    batch = {"id": "batch", "args": [events], "expires": "2020-01-01"}
    task_intake.accept(task_messages.read(json.dumps(batch).encode(), "", timezone.now()))
    for name in ("first", "repeat"):
        assert stripe.sign(from_the_provider(name)).send().status_code == 200


@pytest.fixture
def marked(platform, shop, merchant, receiver, dispatch, stripe, settings):
    def register(path, reply, **options):
        receiver.answer(reply, path=f"/{OWN}/{path}")
        url = receiver.url(f"/{OWN}/{path}")
        created = answer(shop.post("/endpoints", url=url, description=OWN, **options), 201)
        return Endpoint.objects.get(id=created["id"])

    def echo(status):
        return Answer(status, {"Location": f"/{PAYER}", "X-Order": PAYER}, PAYER.encode())

    put(1, lookup_fields=["metadata.card"])
    answer(platform.patch("/merchants/acme", name=OWN, email=f"{OWN}@example.com"))
    answer(shop.put("/notice-addresses", addresses=[f"{OWN}@example.org"]))
    platform.send("POST", "/merchants/acme/portal-links", {"user": OWN}, idempotency_key="1")
    for status in (200, 404, 500):
        register(status, echo(status), ordered=True, headers={f"X-{OWN}": "value-12345"})
    moved = register(302, echo(302))
    register("filtered", Answer(), filters=[predicate("order_id", "eq", OWN)])
    held = register("held", echo(307))
    endpoints.update(STAFF, held, profile="stripe")
    suspend(held)
    put(2, live=True)
    register("second", echo(200))

    answer(platform.post("/events", **PAYMENT), 202)
    Event.objects.update(traceparent=f"00-{TRACE}-00f067aa0ba902b7-01")
    publish_in_every_way(stripe)
    rejected_publishes.replay_one(STAFF, RejectedPublish.objects.get(task_id="batch", position=1))
    rejected_publishes.dismiss_one(STAFF, RejectedPublish.objects.get(task_id=f"typ-{PAYER}"))
    dispatch()

    # These quote the answers: two verifications, an email to the merchant and one to operators.
    shop.send("POST", "/verify", {"endpoint_id": str(held.id)}, idempotency_key="2")
    jobs.verify(STAFF, Endpoint.objects.filter(id=held.id))
    jobs.run()
    endpoint_notices.report_suspension(moved)
    settings.WEBHOOKS_SUSPEND_AFTER_EVENTS = 3
    incidents.review()
    incidents.review()


def send_what_never_becomes_an_event(stripe):
    for delivery in (
        stripe.sign(from_the_provider("unfit", id=f"pi_2_{PAYER}", amount_received=None)),
        stripe.sign(from_the_provider("dismissed", id=f"pi_3_{PAYER}", currency=978)),
        stripe.sign(from_the_provider("no_rule", "charge.succeeded")),
        stripe.sign(from_the_provider("test") | {"livemode": False}),
        stripe.sign(from_the_provider("late", id=f"pi_4_{PAYER}"), age=3600),
        stripe.sign(from_the_provider("misspelt", metadata={"merchant_id": "acme"})),
        stripe.sign(from_the_provider("forwarded", "charge.refunded")),
    ):
        assert delivery.send().status_code == 200
    task_intake.accept_one("positional", ("acme", "payment.captured", {"name": PAYER}), {})
    task_intake.accept_one("nested", (), {"event": event(data={"name": PAYER})})
    task_intake.accept_one("unknown-type", (), event(type="payment.other", data={"name": PAYER}))
    cut_short = json.dumps(PAYMENT)[:-20]
    rejections.keep("cut", 0, cut_short, "Not JSON", cut_short.encode(), has_event=False)


def test_no_column_keeps_an_erased_event_and_none_gets_it_back(marked, platform, stripe):
    assert dump.holding(PAYER) >= {
        "inbound_receipt.detail",
        "inbound_receipt.event_id",
        "inbound_receipt.object_id",
        "inbound_transition.object_id",
        "merchants_auditentry.target",
        "webhooks_attempt.error",
        "webhooks_attempt.response_body",
        "webhooks_attempt.response_headers",
        "webhooks_delivery.first_success",
        "webhooks_delivery.order_key",
        "webhooks_event.body",
        "webhooks_event.idempotency_key",
        "webhooks_eventbody.body",
        "webhooks_lookup.value",
        "webhooks_rejectedpublish.message",
        "webhooks_rejectedpublish.payload",
        "webhooks_rejectedpublish.task_id",
        "webhooks_storedanswer.sealed",
    }
    first, second = Event.objects.filter(merchant="acme")

    for erased in (first, second):
        assert platform.delete(f"/events/{erased.id}/payload").status_code == 204

    assert dump.holding(PAYER) | dump.holding(TRACE) == set()

    refusal(platform.post("/events", **PAYMENT), 409, "idempotency_key")
    publish_in_every_way(stripe)
    assert stripe.sign(from_the_provider("third")).send().status_code == 200

    assert dump.holding(PAYER) == set()
    assert set(Event.objects.filter(merchant="acme")) == {first, second}
    assert '"shop"' in RejectedPublish.objects.get(merchant="shop").payload


@pytest.mark.parametrize("by_the_last_release", [False, True])
def test_no_column_keeps_a_deleted_merchant_and_none_gets_it_back(
    marked, platform, merchant, stripe, by_the_last_release
):
    add_rule(stripe, "charge.refunded", "forward", {"task": "ledger.book"})
    allow_late(stripe)
    send_what_never_becomes_an_event(stripe)
    Forward.objects.update(sent_at=timezone.now())
    reruns.dismiss(Receipt.objects.get(event_id__contains="dismissed"), STAFF, f"Repaid {PAYER}")
    key, _ = api_keys.issue(audit.SYSTEM, merchant, OWN)
    recovery = Selection("acme", Endpoint.objects.first().id, since=replay.window_start())
    jobs.start(audit.Actor.key(key), BulkJob.Kind.RECOVERY, recovery, merchant=merchant)
    if by_the_last_release:
        Receipt.objects.update(merchant=None)
    others = stripe.sign(payment_intent("evt_other", amount_received=None))
    others.send()
    assert dump.holding(PAYER) >= {"inbound_receipt.body", "inbound_forward.body"}
    assert dump.holding(OWN) >= {"webhooks_bulkjob.requested_by", "webhooks_event.exclusions"}
    assert Notice.objects.filter(merchant=None, body__contains=OWN).exists()

    answer(platform.delete("/merchants/acme"), 202)
    jobs.run()

    assert answer(platform.get("/merchants/acme/erasure"))["status"] == "FINISHED"
    assert dump.holding(PAYER) | dump.holding(OWN) == set()

    assert "has been deleted" in refusal(platform.post("/events", **PAYMENT), 400, "merchant")
    publish_in_every_way(stripe)
    Rule.objects.filter(handler="forward").delete()
    Receipt.objects.filter(merchant="acme").delete()  # So that these are not mere duplicates.
    send_what_never_becomes_an_event(stripe)

    assert dump.holding(PAYER) | dump.holding(OWN) == set()
    assert {*Receipt.objects.filter(merchant="acme").values_list("outcome")} == {("dropped",)}
    assert bytes(Receipt.objects.get(outcome="unfit").body) == others.body
    assert '"shop"' in RejectedPublish.objects.get(merchant="shop").payload
