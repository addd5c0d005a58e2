"""What must hold on each page. The cases come from the URL map."""

import re

import pytest
from django.db import OperationalError
from django.test import Client

from merchants.models import AuditEntry
from testbed import Answer, payment
from tests import steps
from tests.portal import routes
from tests.portal.visitor import ENDPOINT_FORM, Visitor
from webhooks.models import Delivery
from webhooks.portal import addresses, visits

MARKUP = "<script>alert(1)</script>"
SENDING = {"test", "verify", "recover", "redeliver"}


@pytest.fixture
def furnish(make_endpoint, publish, receiver, dispatch):
    """Gives a merchant one record of each kind, with markup in whatever anyone can write."""
    receiver.answer(Answer(404, {"X-Note": MARKUP}, MARKUP.encode()))

    def furnish(merchant):
        note = f"private-to-{merchant.id}{MARKUP}"
        merchant.name = note
        merchant.save()
        endpoint = make_endpoint(receiver.url(f"/{note}"), merchant, description=note)
        data = payment(order_id=note, payment_id=note)
        event = publish(data=data, merchant=merchant, subject=note)
        dispatch()
        delivery = Delivery.objects.get(event=event.id)
        return {
            "endpoint_id": endpoint.id,
            "event_id": event.id,
            "delivery_id": delivery.id,
            "job_id": steps.recovery_job(endpoint),
        }

    return furnish


@pytest.fixture
def ids(furnish, merchant):
    return furnish(merchant)


@pytest.fixture
def ask(receiver):
    form = ENDPOINT_FORM | {"url": receiver.url(), "event_type": "payment.captured"}

    def ask(visitor, route, path):
        send = getattr(visitor.client, route.method)
        return send(path, form if route.method == "post" else None, follow=True)

    return ask


def test_the_map_was_read():
    assert routes.Route("post", "redeliver", ("event_id", "endpoint_id")) in routes.GUARDED


@pytest.mark.parametrize("route", routes.GUARDED, ids=str)
def test_a_merchant_cannot_see_or_touch_anothers_records(
    route, ids, furnish, ask, owner, make_merchant, receiver
):
    other = make_merchant("outsider")
    own, outsider = furnish(other), Visitor.of(other)
    before = AuditEntry.objects.count(), len(receiver.requests), Delivery.objects.count()

    answers = [ask(outsider, route, path) for path in route.trespasses(own, ids)]

    assert all(answer.status_code == 404 for answer in answers)
    assert before == (AuditEntry.objects.count(), len(receiver.requests), Delivery.objects.count())
    at_home = ask(outsider, route, route.path(own))
    assert not [id for id in ids.values() if str(id) in at_home.text]
    assert not [each for each in [*answers, at_home] if "private-to-acme" in each.text]
    # The owner gets in, so it was the session that made the difference.
    if route.parameters:
        assert ask(owner, route, route.path(ids)).status_code in (200, 400)


@pytest.mark.parametrize("name", ["deliveries", "events"])
def test_anothers_ids_find_nothing_in_any_filter(name, ids, make_merchant, owner):
    outsider = Visitor.of(make_merchant("outsider"))
    typed = [*ids.values(), f"private-to-acme{MARKUP}"]
    assert owner.open(name, q=typed[-1]).html.count("<tbody>") == 1

    for field in owner.open(name).response.context["form"].fields:
        for value in typed:
            assert "<tbody>" not in outsider.open(name, **{field: value}).html


def test_no_page_answers_without_a_session(ids, ask):
    for route in routes.GUARDED:
        answer = ask(Visitor(Client()), route, route.path(ids))
        assert (answer.status_code, "signed out" in answer.text) == (403, True), route


def test_no_change_is_taken_without_the_csrf_token(ids, ask, merchant):
    visitor = Visitor.of(merchant, enforce_csrf_checks=True)
    visitor.open("endpoints")
    for route in routes.EVERY:
        if route.method != "get" and route.name not in ("enter", "leave"):
            answer = ask(visitor, route, route.path(ids))
            assert (answer.status_code, "out of date" in answer.text) == (403, True), route


def test_pages_keep_text_as_text_under_a_strict_policy_and_change_nothing(ids, ask, owner):
    changes = AuditEntry.objects.count()
    for route in routes.EVERY:
        if route.method == "get":
            answer = ask(owner, route, route.path(ids))
            policy = answer["Content-Security-Policy"]
            assert answer.status_code == (404 if route.name == "missing" else 200), route
            assert policy.startswith("default-src 'none';"), route
            assert set(re.findall(r" ([^ ;]+)(?=;|$)", policy)) == {"'none'", "'self'"}
            assert (answer["Cache-Control"], answer["Referrer-Policy"]) == (
                "no-store",
                "same-origin",
            )
            assert not re.search(r"<script>|<style| style=| on\w+=", answer.text), route
    assert AuditEntry.objects.count() == changes


def test_every_link_form_and_redirect_stays_with_its_merchant(ids, ask, owner):
    ours = (f"/portal/{addresses.handle_of('acme')}/", "/portal/enter/")
    # Deleting comes last, since it takes the endpoint's other pages away.
    for route in sorted(routes.GUARDED, key=lambda route: route.name == "delete"):
        answer = ask(owner, route, route.path(ids))
        found = re.findall(r'"(/portal/[^"]*)"', answer.text)
        found += [url for url, _ in answer.redirect_chain]
        assert [url for url in found if not url.startswith(ours)] == [], route
        assert not re.search(r'<form(?![^>]* action=)[^>]* method="post"', answer.text), route


def test_every_page_shares_the_apis_limit_on_requests(ids, ask, owner, settings):
    settings.WEBHOOKS_API_RATE_PER_SECOND = 0
    for route in routes.GUARDED:
        answer = ask(owner, route, route.path(ids))
        assert (answer.status_code, answer["Retry-After"]) == (429, "1"), route


def test_what_sends_shares_the_apis_tighter_limit(ids, ask, owner, shop, settings, receiver):
    settings.WEBHOOKS_API_REPLAY_RATE_PER_MINUTE = 1
    assert shop.post("/verify").status_code == 200
    sent = len(receiver.requests)

    for route in routes.GUARDED:
        if route.name in SENDING:
            answer = ask(owner, route, route.path(ids))
            assert answer.status_code == (429 if route.method == "post" else 200), route
    assert len(receiver.requests) == sent


def test_a_database_that_is_away_gets_a_page(owner, monkeypatch):
    def away(session):
        raise OperationalError("connection refused")

    monkeypatch.setattr(visits, "opened_with", away)
    page = owner.open("endpoints")
    assert (page.status, "Try again shortly" in page) == (503, True)
