"""A save does what it says, and a preview is what will happen."""

from datetime import timedelta

import pytest
from django.utils import timezone

from merchants import audit
from testbed import payment
from tests.portal.visitor import ENDPOINT_FORM
from tests.steps import publish_many, statuses
from webhooks import publishing
from webhooks.catalogue import editing
from webhooks.keys import credentials
from webhooks.models import Delivery, Endpoint, EventType

CAPTURED = "payment.captured"
TRY = {"try": ""}


@pytest.mark.parametrize("detour", [{"rate_limit": "fast"}, TRY])
def test_new_secrets_outlast_a_form_that_comes_back(owner, receiver, detour):
    client = {"oauth_token_url": receiver.url("/token"), "oauth_client_id": "payments"}
    old = {"oauth_client_secret": "old-secret", "headers": "X-Key: old-header"}
    owner.post("add", url=receiver.url(), **ENDPOINT_FORM, **client, **old)
    new = {"oauth_client_secret": "new-secret", "headers": "X-Key: new-header"}

    back = owner.open("edit", Endpoint.objects.get()).submit(**new, **detour)

    assert "Saved." in back.submit(rate_limit="500")
    saved = Endpoint.objects.get()
    assert credentials.oauth_client_of(saved).client_secret == "new-secret"
    assert credentials.headers_of(saved) == {"X-Key": "new-header"}
    assert "new-secret" not in owner.open("edit", saved).html


@pytest.fixture
def sunset(make_endpoint, merchant):
    """An endpoint whose filter is on a field that version 2 lacks, and what ends version 1."""
    endpoint = make_endpoint(filters=[{"field": "amount", "op": "gt", "value": 1}])
    schema = {"type": "object", "properties": {"total": {"type": "integer"}}}
    content = {"schema": schema, "example": {"total": 1}, "description": "Only a total."}
    editing.put(audit.SYSTEM, CAPTURED, 2, live=True, **content)

    def end():
        past = timezone.now() - timedelta(seconds=1)
        first = EventType.objects.filter(name=CAPTURED, version=1)
        first.update(deprecated_at=past, sunset_at=past)
        versions = {"1": payment(), "2": {"total": 5}}
        publishing.publish_event({"merchant": merchant.id, "type": CAPTURED, "versions": versions})
        assert statuses() == {"HELD": 1}

    return endpoint, end


def test_saving_the_same_filters_after_a_sunset_releases_what_is_held(owner, sunset):
    endpoint, end = sunset
    end()

    form = owner.open("edit", endpoint)

    assert "they have no field for “amount" in form
    assert "Saved." in form.submit()
    assert statuses() == {"PENDING": 1}


def test_a_form_from_before_the_sunset_releases_nothing_unseen(owner, sunset):
    endpoint, end = sunset
    form = owner.open("edit", endpoint)
    end()

    back = form.submit(description="Orders")

    assert ("they have no field for" in back, statuses()) == (True, {"HELD": 1})
    back.submit()
    assert statuses() == {"PENDING": 1}


def test_a_new_test_endpoints_filters_are_tried_on_test_events(owner, merchant, publish):
    publish_many(merchant, 3)
    publish(test=True)

    assert "1 of your last 1 test event" in owner.post(
        "add", **ENDPOINT_FORM, **TRY, for_tests="on"
    )
    assert "3 of your last 3 events" in owner.post("add", **ENDPOINT_FORM, **TRY)


def test_a_stale_enable_does_not_lift_a_later_disable(owner, endpoint):
    seen = owner.post("disable", endpoint).hidden("revision")
    owner.post("enable", endpoint, revision=seen)
    owner.post("disable", endpoint)

    assert "has changed since you opened it" in owner.post("enable", endpoint, revision=seen)
    assert not Endpoint.objects.get().enabled


def test_a_recovery_sends_what_it_counted_and_its_dead_letters_say_so(
    owner, endpoint, merchant, receiver, dispatch
):
    receiver.answer(404)
    publish_many(merchant, 2)
    dispatch()
    letter = Delivery.objects.earliest("id")
    publish_many(merchant, 4)
    question = owner.open("recover", endpoint)
    assert "Recover 2 events" in question
    dispatch()

    assert "2 events queued" in question.submit()
    page = owner.open("delivery", letter)
    assert ("is being sent again" in page, "gave up" in page) == (True, False)
