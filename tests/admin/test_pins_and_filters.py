"""Which version an endpoint is on and was given, and which filter kept an event from it."""

from datetime import timedelta

import pytest
from django.utils import timezone

from tests import steps
from tests.admin.pages import order
from webhooks import endpoints, publishing
from webhooks.catalogue import editing
from webhooks.models import Delivery, Event, EventType
from webhooks.support.wording import endpoint_name

CAPTURED = "payment.captured"
ONE_ORDER = {"field": "order_id", "op": "in", "value": ["7", "<b>"]}
LARGE = {"field": "amount", "op": "gt", "value": 100, "type": CAPTURED}


@pytest.fixture
def put(db):
    first = EventType.objects.get(name=CAPTURED)
    content = {"schema": first.schema, "example": first.example, "description": "Captured."}
    return lambda n, **terms: editing.put(steps.STAFF, CAPTURED, n, **content, **terms)


def test_an_endpoint_shows_its_versions_and_filters(viewer, make_endpoint, put):
    old = make_endpoint(filters=[LARGE, ONE_ORDER])
    put(2, live=True)
    sunset = timezone.now() + timedelta(days=200)
    put(1, deprecated_at=timezone.now(), sunset_at=sunset)

    page = viewer.open(old)

    assert f"Versions {CAPTURED} v1 Ends on {sunset:%Y-%m-%d} payment.failed v1" in page
    assert f'amount is above 100 (for {CAPTURED}) order_id is one of "7", "<b>"' in page
    new = viewer.open(make_endpoint(events=[CAPTURED]))
    assert f"Versions {CAPTURED} v2 Only when No filters" in new


def test_an_event_says_which_version_each_endpoint_got(
    support, viewer, merchant, make_endpoint, receiver, put
):
    old = make_endpoint(receiver.url("/old"))
    put(2, live=True)
    new = make_endpoint(receiver.url("/new"))
    versions = {n: order("1") | {"note": f"only-in-{n}"} for n in (1, 2)}
    event = Event(id=publishing.publish(merchant.id, CAPTURED, versions=versions).id)

    page = support.open(event).shown()
    delivery = support.open(Delivery.objects.get(endpoint=new)).shown()

    for fact in (f"{endpoint_name(old)} Version 1", f"{endpoint_name(new)} Version 2"):
        assert fact in page
    assert "only-in-1" in page
    assert "only-in-2" in page
    assert "only-in-2" in delivery
    assert "only-in-1" not in delivery
    assert "only-in" not in viewer.open(event)


def test_an_event_names_the_predicate_that_excluded_it_then(viewer, make_endpoint, publish):
    endpoint = make_endpoint(filters=[LARGE, ONE_ORDER])
    event = Event(id=publish().id)
    endpoints.update(steps.OWNER, endpoint, filters=[])

    page = viewer.open(event)

    assert 'Filtered out: it took only events where order_id is one of "7", "<b>".' in page
    assert "amount is above" not in page
    assert 'amount is above 100, order_id is one of "7", "<b>" → nothing' in viewer.open(endpoint)


def test_a_replay_says_when_a_filter_now_stops_it(support, dead_letter, endpoint):
    endpoints.update(steps.OWNER, endpoint, filters=[ONE_ORDER])

    assert "filters no longer let the event through" in support.press(dead_letter, "replay")
    assert "Nothing was sent" in support.press(dead_letter.event, "redeliver")
    assert steps.statuses() == {"DEAD": 1}
    assert "sends it again" in support.press(dead_letter, "redeliver")


def test_a_quoted_key_is_shown_as_it_is_typed(viewer, make_endpoint):
    endpoint = make_endpoint(filters=[{"field": 'metadata["shop.channel"]', "op": "present"}])

    assert 'Only when metadata["shop.channel"] is present' in viewer.open(endpoint)
