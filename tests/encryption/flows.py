"""Every way in which a payer's data or a receiver's secret reaches the database, each marked."""

import json

from django.utils import timezone

from testbed import Answer
from tests.api.calls import answer, event, refusal
from tests.captures import V1, V2, put
from tests.inbound.conftest import add_rule, allow_late
from tests.inbound.senders import payment_intent
from tests.steps import STAFF, suspend
from webhooks import endpoints
from webhooks.health import endpoint_notices
from webhooks.models import Endpoint
from webhooks.operations import incidents
from webhooks.publishing import task_intake, task_messages
from webhooks.support import jobs

MARKS = (
    *("first-version", "second-version", "late-version"),
    *("query", "former-query", "token-query"),
    *("success-body", "success-header", "failure-body", "failure-header", "location"),
    *("rejected-event", "rejected-message"),
    *("unfit", "ignored", "in-review", "forwarded"),
)


def mark(name):
    assert name in MARKS
    return f"zq-{name}-qz"


def marked(data, name, **fields):
    return data | {"metadata": {"payer": mark(name)}} | fields


def run_all(platform, shop, receiver, dispatch, stripe):
    _deliver(platform, shop, receiver, dispatch)
    _reject()
    _receive(stripe)


def _deliver(platform, shop, receiver, dispatch):
    def register(name, reply, **options):
        receiver.answer(reply, path=f"/{name}?code={mark('query')}")
        body = {"url": receiver.url(f"/{name}?sig={mark('former-query')}"), **options}
        id = answer(shop.send("POST", "/endpoints", body, idempotency_key=name), 201)["id"]
        answer(shop.patch(f"/endpoints/{id}", url=receiver.url(f"/{name}?code={mark('query')}")))
        return Endpoint.objects.get(id=id)

    def echo(status, kind):
        headers = {"Location": f"/?to={mark('location')}", "X-Payer": mark(f"{kind}-header")}
        return Answer(status, headers, mark(f"{kind}-body").encode())

    receiver.answer(
        Answer(body=b'{"access_token": "t"}'), path=f"/token?code={mark('token-query')}"
    )
    token_url = receiver.url(f"/token?code={mark('token-query')}")
    oauth = {"token_url": token_url, "client_id": "us", "client_secret": "long-enough-secret"}
    register("oauth", echo(200, "success"), oauth=oauth)
    register("gone", echo(404, "failure"))
    moved, held = register("moved", echo(302, "failure")), register("held", echo(307, "failure"))
    endpoints.update(STAFF, held, profile="stripe")
    suspend(held)
    put(2, live=True)
    register("second", echo(200, "success"))

    both = {"1": marked(V1, "first-version"), "2": marked(V2, "second-version")}
    answer(platform.post("/events", **event(data=None, versions=both)), 202)
    late = event(data=None, versions={"2": V2}, idempotency_key="late")
    answer(platform.post("/events", **late), 202)
    answer(platform.post("/events", **late | {"versions": {"1": marked(V1, "late-version")}}))
    refusal(platform.post("/events", **late | {"versions": both}), 409, "idempotency_key")
    dispatch()

    # These repeat URLs and answers in stored answers, audit entries, jobs and emails.
    sample = {"event_type": "payment.captured"}
    answer(shop.send("POST", f"/endpoints/{moved.id}/test", sample, idempotency_key="test"))
    answer(shop.send("POST", "/verify", {"endpoint_id": str(held.id)}, idempotency_key="verify"))
    jobs.verify(STAFF, Endpoint.objects.all())
    jobs.run()
    endpoint_notices.report_suspension(moved)
    incidents.review()


def _reject():
    task_intake.accept_one("wrong", (), event(data=marked(V1, "rejected-event", amount="1")))
    expired = {"id": "expired", "kwargs": event(), "expires": "2020-01-01"}
    raw = json.dumps(expired | {"origin": mark("rejected-message")}).encode()
    task_intake.accept(task_messages.read(raw, "", timezone.now()))


def _receive(stripe):
    add_rule(stripe, "charge.refunded", "forward", {"task": "ledger.book"})
    allow_late(stripe)
    for delivery in (
        stripe.sign(payment_intent(description=mark("unfit"), amount_received=None)),
        stripe.sign(payment_intent(type="charge.succeeded", description=mark("ignored"))),
        stripe.sign(payment_intent(description=mark("in-review")), age=3600),
        stripe.sign(payment_intent(type="charge.refunded", description=mark("forwarded"))),
    ):
        assert delivery.send().status_code == 200
