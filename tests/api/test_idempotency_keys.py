"""The Idempotency-Key header, on every POST route but the two that publish."""

import hashlib
import json
import re
import threading
from datetime import timedelta

import pytest
from django.apps import apps
from django.db import OperationalError, connection
from django.utils import timezone

from merchants import api_keys, audit
from merchants.models import AuditEntry
from testbed import Answer, wait_until
from tests.api.calls import MERCHANT, PLATFORM, Caller, answer, event, refusal
from tests.races import at_once, committing, elsewhere
from webhooks import tasks
from webhooks.api import urls
from webhooks.http import stored_answers
from webhooks.models import Endpoint, Event
from webhooks.models.stored_answer import StoredAnswer

SHOP = "merchants/<merchant:merchant_id>"
ENDPOINT = "endpoints/<id:endpoint_id>"
SAMPLE = {"event_type": "payment.captured"}
YESTERDAY = (timezone.now() - timedelta(days=1)).isoformat()
AN_HOUR_AGO = (timezone.now() - timedelta(hours=1)).isoformat()
BODIES = {
    "merchants": {"id": "new", "name": "New", "email": "new@example.com"},
    f"{SHOP}/keys": {"name": "checkout"},
    f"{SHOP}/portal-links": {},
    "stops": {"reason": "A bad deploy", "type": "payment.failed"},
    "withdrawals": {"reason": "A bad deploy", "since": YESTERDAY, "until": AN_HOUR_AGO},
    "endpoints": {"url": "https://shop.example/webhooks"},
    f"{ENDPOINT}/rotate-secret": {"overlap_seconds": 0},
    f"{ENDPOINT}/test": SAMPLE,
    f"{ENDPOINT}/recover": {"since": YESTERDAY},
    "verify": {},
    "events/<id:event_id>/redeliver": {},
    "feed/samples": SAMPLE,
}
# Publishing gives the header its own meaning, and a trial changes nothing.
EXEMPT = {"events", "events/batch", f"{ENDPOINT}/try-filters"}
NEW_ENDPOINT = BODIES["endpoints"]
SECRET = re.compile(r"wh(?:sec|mk|pl)_[\w+/=]{20,}")

every_route = pytest.mark.parametrize("route", BODIES)


def post(caller, path, body, key="first"):
    return caller.send("POST", path, body, idempotency_key=key)


@pytest.fixture
def call(platform, shop, publish, make_endpoint):
    """Posts to a route. The event is older than the endpoint, so there is one to recover."""
    ids = {"merchant_id": "acme", "event_id": publish().id, "endpoint_id": make_endpoint().id}

    def call(route, body=None, key="first"):
        path = re.sub(r"<\w+:(\w+)>", lambda name: str(ids[name[1]]), route)
        caller = platform if route in urls.PLATFORM else shop
        return post(caller, f"/{path}", BODIES[route] if body is None else body, key)

    return call


def row_counts():
    stored = [model for model in apps.get_models() if model._meta.managed]
    return {model._meta.label: model.objects.count() for model in stored}


def test_every_post_route_is_tested_here_and_documents_the_header(openapi):
    routes = {
        route
        for views in (urls.PLATFORM, urls.MERCHANT)
        for route, view in views.items()
        if hasattr(view, "post")
    }
    assert routes == BODIES.keys() | EXEMPT
    for route in BODIES:
        prefix = PLATFORM if route in urls.PLATFORM else MERCHANT
        operation = openapi["paths"][prefix + re.sub(r"<\w+:(\w+)>", r"{\1}", f"/{route}")]["post"]
        assert "Idempotency-Key" in [each["name"] for each in operation.get("parameters", [])]
        assert "409" in operation["responses"]


@every_route
def test_a_repeat_gets_the_first_answer_and_has_no_effect(call, route, receiver):
    first = call(route)
    assert first.status_code < 300, first.content
    before = row_counts(), len(receiver.requests)

    repeat = call(route)

    assert (repeat.status_code, repeat.content) == (first.status_code, first.content)
    assert dict(repeat.headers) == {**first.headers, "Idempotent-Replayed": "true"}
    assert (row_counts(), len(receiver.requests)) == before
    assert "another body" in refusal(call(route, {"other": 1}), 409, "Idempotency-Key")
    stored = str(list(StoredAnswer.objects.values()))
    assert not [secret for secret in SECRET.findall(first.text) if secret in stored]


@committing
@every_route
def test_calls_at_once_have_one_effect_and_one_answer(call, route, receiver):
    logged = AuditEntry.objects.count()

    responses = at_once(*[lambda: call(route)] * 3)

    [(status, _)] = {(response.status_code, response.content) for response in responses}
    assert status < 300
    assert AuditEntry.objects.count() == logged + 1
    assert len(receiver.requests) <= 1


def test_a_key_is_scoped_to_the_api_key_and_the_path(shop, merchant, outsider):
    colleague = Caller(MERCHANT, api_keys.issue(audit.SYSTEM, merchant)[1])
    callers = shop, colleague, outsider
    ids = [answer(post(caller, "/endpoints", NEW_ENDPOINT), 201)["id"] for caller in callers]
    secrets = [answer(post(shop, f"/endpoints/{id}/rotate-secret", {}))["secret"] for id in ids[:2]]

    assert (len(set(ids)), len(set(secrets))) == (3, 2)
    respelt = post(shop, f"/endpoints/{ids[0].upper()}/rotate-secret/", b"", " first ")
    assert answer(respelt)["secret"] == secrets[0]


def test_bodies_are_compared_as_json_values(shop):
    first = post(shop, "/endpoints", '{"url":"https://shop.example/é","rate_limit":5}')
    repeat = post(shop, "/endpoints", '{ "rate_limit": 5, "url": "https://shop.example/\\u00e9" }')

    assert answer(repeat, 201) == answer(first, 201)


def test_a_blank_key_is_no_key_and_a_long_one_is_refused(shop):
    for _ in range(2):
        answer(post(shop, "/endpoints", NEW_ENDPOINT, " "), 201)
    refusal(post(shop, "/endpoints", NEW_ENDPOINT, "k" * 256), 400, "Idempotency-Key")

    assert Endpoint.objects.count() == 2


@every_route
def test_a_refusal_is_not_stored(call, route):
    refusal(call(route, {"misspelt": 1}), 400, "misspelt")

    assert call(route).status_code < 300


def test_an_effect_whose_answer_cannot_be_stored_is_undone(shop):
    def fail_to_store(execute, statement, *rest):
        if statement.startswith('UPDATE "webhooks_storedanswer"'):
            raise OperationalError("disk full")
        return execute(statement, *rest)

    with connection.execute_wrapper(fail_to_store):
        refusal(post(shop, "/endpoints", NEW_ENDPOINT), 503)

    assert (Endpoint.objects.count(), StoredAnswer.objects.count()) == (0, 0)


def test_a_guess_at_the_body_cannot_be_checked_against_the_database(shop, merchant):
    colleague = Caller(MERCHANT, api_keys.issue(audit.SYSTEM, merchant)[1])
    body = json.dumps({"headers": {"X-Key": "hunter2"}, **NEW_ENDPOINT})
    for caller in (shop, colleague):
        answer(post(caller, "/endpoints", body), 201)

    first, second = StoredAnswer.objects.values_list("fingerprint", flat=True)
    assert len({first, second, hashlib.sha256(body.encode()).hexdigest()}) == 3
    assert "hunter2" not in str(list(StoredAnswer.objects.values()))


def test_an_answer_without_a_secret_needs_no_encryption_key(call, settings):
    settings.WEBHOOKS_ENCRYPTION_KEYS = []

    for _ in range(2):
        answer(call("events/<id:event_id>/redeliver"), 202)


def test_an_answer_lasts_24_hours_and_is_then_erased(shop, clock):
    first = answer(post(shop, "/endpoints", NEW_ENDPOINT), 201)
    answer(post(shop, "/endpoints", NEW_ENDPOINT, "second"), 201)
    clock.shift(timedelta(hours=23, minutes=59))
    tasks.tidy()
    assert answer(post(shop, "/endpoints", NEW_ENDPOINT), 201) == first

    clock.shift(timedelta(minutes=2))
    assert answer(post(shop, "/endpoints", NEW_ENDPOINT), 201)["id"] != first["id"]
    tasks.tidy()
    assert StoredAnswer.objects.count() == 1


def test_an_answer_from_a_clock_that_ran_ahead_still_lasts_24_hours(shop, clock):
    clock.shift(timedelta(hours=1))
    first = answer(post(shop, "/endpoints", NEW_ENDPOINT), 201)
    clock.shift(timedelta(hours=-1))
    tasks.repair_times()
    assert answer(post(shop, "/endpoints", NEW_ENDPOINT), 201) == first

    clock.shift(timedelta(hours=24, minutes=1))
    tasks.tidy()
    assert not StoredAnswer.objects.exists()


@pytest.fixture
def let_answer(receiver, long_attempts):
    """The receiver answers nothing until this is set."""
    release = threading.Event()
    receiver.answer(Answer(gate=release))
    yield release
    release.set()


@committing
@pytest.mark.parametrize("route", ["verify", f"{ENDPOINT}/test"])
def test_no_transaction_is_open_while_the_endpoint_is_called(call, route, receiver, let_answer):
    first = elsewhere(lambda: call(route))
    wait_until(lambda: receiver.requests)

    assert StoredAnswer.objects.get().status is None, "The claim has been committed."
    let_answer.set()
    assert answer(first.result(30))["ok"]


@committing
@pytest.mark.parametrize("ahead", [0, 3600])
def test_a_claim_that_is_never_finished_lapses(call, receiver, clock, monkeypatch, ahead):
    clock.shift(ahead)
    with monkeypatch.context() as patch:
        patch.setattr(stored_answers, "_store", lambda *_: None)
        answer(call("verify"))
    monkeypatch.setattr(stored_answers, "WAIT_SECONDS", 0)
    assert "still running" in refusal(call("verify"), 429, "Idempotency-Key")

    clock.shift(-ahead)
    tasks.repair_times()
    clock.shift(60)

    assert answer(call("verify"))["ok"]
    assert len(receiver.requests) == 2


@pytest.mark.parametrize("blank", [" ", "\t", "\u00a0", "", None])
def test_a_blank_key_in_an_event_gives_way_to_the_header(platform, merchant, blank):
    for _ in range(2):
        post(platform, "/events", event(idempotency_key=blank))
        post(platform, "/events/batch", {"events": [event(idempotency_key=blank)]})

    assert {*Event.objects.values_list("idempotency_key", flat=True)} == {"first", "first:0"}


def test_a_blank_header_gives_a_batch_no_keys(platform, merchant):
    for _ in range(2):
        answer(post(platform, "/events/batch", {"events": [event()]}, "\u00a0"), 202)

    assert Event.objects.count() == 2
