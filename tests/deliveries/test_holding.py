from uuid import uuid4

import pytest
from django.db import connection
from django.db.models import Q
from django.utils import timezone

from tests import races
from tests.steps import OWNER, attempts, publish_many, statuses, suspend
from webhooks import endpoints
from webhooks.deliveries import holding
from webhooks.health import pings
from webhooks.models import Delivery, Endpoint
from webhooks.models.delivery import has_deliveries

pytestmark = pytest.mark.django_db


@pytest.fixture
def small_steps(monkeypatch):
    monkeypatch.setattr(holding, "STEP", 5)


@pytest.mark.parametrize("stop", [suspend, lambda endpoint: endpoints.disable(OWNER, endpoint)])
def test_waiting_and_new_deliveries_are_held(endpoint, receiver, publish, dispatch, clock, stop):
    receiver.answer(500)
    publish()
    dispatch()

    stop(endpoint)
    assert publish().deliveries == 1
    clock.shift(3 * 24 * 3600)
    dispatch()

    assert statuses() == {"HELD": 2}
    assert len(receiver.requests) == 1


def test_a_backlog_is_not_sent_while_it_has_yet_to_be_marked_as_held(
    merchant, endpoint, receiver, dispatch, small_steps
):
    publish_many(merchant, 18)
    suspend(endpoint)
    assert statuses() == {"HELD": 5, "PENDING": 13}

    dispatch()
    holding.reconcile()

    assert receiver.requests == []
    assert statuses() == {"HELD": 18}


def test_held_deliveries_go_out_oldest_first(merchant, endpoint, receiver, dispatch, small_steps):
    # One slot at a time, so that the order of starting is that of the queue.
    endpoints.update(OWNER, endpoint, enabled=False, rate_limit=10)
    events = publish_many(merchant, 7) + publish_many(merchant, 5)

    endpoints.enable(OWNER, endpoint)
    holding.reconcile()
    dispatch()

    started = sorted(attempts(endpoint=endpoint), key=lambda a: (a.started_at, a.delivery_id))
    assert [attempt.event_id for attempt in started] == events
    assert statuses() == {"DELIVERED": 12}


def test_a_released_delivery_gets_a_fresh_schedule(
    endpoint, receiver, publish, dispatch, clock, settings
):
    settings.WEBHOOKS_RETRY_DELAYS = [0] * 6 + [3600]
    receiver.answer(500)
    publish()
    dispatch()
    assert len(receiver.requests) == 7
    endpoints.disable(OWNER, endpoint)
    clock.shift(3 * 24 * 3600)

    endpoints.enable(OWNER, endpoint)
    dispatch()
    clock.shift(3600)
    dispatch()

    assert sorted(endpoint.attempts.values_list("number", flat=True)) == list(range(1, 16))
    assert statuses() == {"DEAD": 1}


def test_deleting_cancels_a_backlog_of_any_size(merchant, endpoint, small_steps):
    publish_many(merchant, 18)
    endpoints.disable(OWNER, endpoint)

    endpoints.delete(OWNER, endpoint)
    holding.reconcile()

    assert statuses(settled_at__isnull=False) == {"CANCELLED": 18}


@pytest.mark.postgresql
@races.committing
def test_an_event_committed_just_after_a_verify_is_not_left_held(endpoint, publish, dispatch):
    suspend(endpoint)
    with races.uncommitted(publish):
        assert pings.verify(OWNER, endpoint).status == "ACTIVE"
    assert statuses() == {"HELD": 1}

    holding.reconcile()
    dispatch()

    assert statuses() == {"DELIVERED": 1}


@races.committing
def test_publishing_during_a_verify_loses_nothing(endpoint, publish, dispatch):
    suspend(endpoint)

    races.at_once(lambda: pings.verify(OWNER, endpoint), lambda: [publish() for _ in range(20)])
    holding.reconcile()
    dispatch()

    assert statuses() == {"DELIVERED": 20}


@pytest.mark.postgresql
@pytest.mark.parametrize(
    ("change", "status"), [(endpoints.disable, "HELD"), (endpoints.delete, "CANCELLED")]
)
@races.committing
def test_an_event_committed_just_after_its_endpoint_stopped_is_not_sent(
    endpoint, receiver, publish, dispatch, change, status
):
    with races.uncommitted(publish):
        change(OWNER, endpoint)

    dispatch()
    holding.reconcile()

    assert receiver.requests == []
    assert statuses() == {status: 1}


@pytest.mark.postgresql
def test_one_endpoints_large_hold_is_not_read_again_for_each_other_endpoint(
    make_endpoint, receiver, publish
):
    held = make_endpoint()
    Endpoint.objects.update(suspended_at=timezone.now())
    publish()
    for number in range(10):
        make_endpoint(receiver.url(f"/{number}"))
    row = Delivery.objects.values().get()
    Delivery.objects.bulk_create(Delivery(**row | {"id": uuid4()}) for _ in range(3000))
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE webhooks_delivery")

    holding_some = Endpoint.objects.filter(Q(has_deliveries("HELD")) | Q(status="DELETED"))

    assert list(holding_some) == [held]
    assert "Index Cond: ((endpoint_id = webhooks_endpoint.id)" in holding_some.explain()
