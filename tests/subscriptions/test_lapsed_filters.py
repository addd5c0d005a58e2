"""A sunset moves an endpoint to a version that lacks a field which it filters on."""

from datetime import timedelta

import pytest
from django.utils import timezone

from tests import races
from tests.captures import TYPE, V1, V2, predicate, put, seen
from tests.steps import OWNER, statuses, suspend
from webhooks import endpoints, publishing
from webhooks.contract.refusals import Invalid
from webhooks.deliveries import holding
from webhooks.endpoints import sunsets
from webhooks.health import pings
from webhooks.history import held_expiry, replay
from webhooks.models import Delivery, Event, Notice
from webhooks.subscriptions import stored_events
from webhooks.support import explanations

DAY = timedelta(days=1)
OLD, NEW = [predicate("amount", "gt", 10)], [predicate("money.minor", "gt", 10)]


@pytest.fixture
def doomed(make_endpoint):
    endpoint = make_endpoint(filters=OLD)
    put(2, live=True)
    put(1, deprecated_at=timezone.now(), sunset_at=timezone.now() + 181 * DAY)
    return endpoint


@pytest.fixture(params=["before the job has run", "after"])
def lapsed(request, doomed, clock):
    clock.shift(182 * DAY)
    if request.param == "after":
        sunsets.run()
    doomed.refresh_from_db()
    return doomed


@pytest.fixture
def update(django_capture_on_commit_callbacks):
    def update(endpoint, **options):
        with django_capture_on_commit_callbacks(execute=True):
            endpoints.update(OWNER, endpoint, **options)

    return update


def pay(amount, versions=(1, 2)):
    data = {1: V1 | {"amount": amount}, 2: V2 | {"money": {"minor": amount, "currency": "EUR"}}}
    receipt = publishing.publish("acme", TYPE, versions={n: data[n] for n in versions})
    return Event.objects.get(id=receipt.id)


def amounts(receiver):
    return [data["money"]["minor"] for version, data in seen(receiver) if version == 2]


def test_that_type_is_held_until_filters_are_saved(lapsed, publish, receiver, dispatch, update):
    small, _ = pay(5), pay(50)
    publish("payment.failed")
    holding.reconcile()
    dispatch()
    assert statuses() == {"HELD": 2, "DELIVERED": 1}
    assert lapsed.status == "ACTIVE"
    assert "saved" in explanations.of_delivery(small.deliveries.get(), None)
    assert "amount is above 10" in explanations.of_endpoint(lapsed)

    update(lapsed, filters=NEW)
    pay(6), pay(60)
    dispatch()

    assert sorted(amounts(receiver)) == [50, 60]
    assert statuses() == {"CANCELLED": 1, "DELIVERED": 3}
    assert "filters" in explanations.of_delivery(small.deliveries.get(), None)
    assert explanations.of_endpoint(lapsed) == ""


def test_saving_the_same_filters_ends_the_hold(lapsed, update):
    pay(5)

    update(lapsed, filters=OLD)
    sunsets.run()
    pay(5)

    assert statuses() == {"PENDING": 2}


def test_nothing_else_ends_it(lapsed, receiver, dispatch, update):
    pay(5)

    update(lapsed, enabled=False)
    update(lapsed, enabled=True, description="Orders", events=["payment.*"])
    suspend(lapsed)
    pings.verify(OWNER, lapsed)
    with pytest.raises(Invalid, match="does not fit"):
        update(lapsed, versions={TYPE: 2})
    sunsets.run()
    holding.reconcile()
    pay(5)
    dispatch()

    assert lapsed.status == "ACTIVE"
    assert statuses() == {"HELD": 2}


def test_what_was_held_before_the_sunset_goes_out_unjudged(doomed, clock, update):
    update(doomed, enabled=False)
    earlier = pay(50)
    clock.shift(182 * DAY)
    pay(50)

    update(doomed, enabled=True)

    assert statuses() == {"PENDING": 1, "HELD": 1}
    assert earlier.deliveries.get().status == "PENDING"


def test_saving_while_disabled_cancels_and_sends_nothing(lapsed, update):
    pay(5), pay(50)
    update(lapsed, enabled=False)

    update(lapsed, filters=NEW)
    assert statuses() == {"CANCELLED": 1, "HELD": 1}

    update(lapsed, enabled=True)
    assert statuses() == {"CANCELLED": 1, "PENDING": 1}


def test_a_type_that_it_has_dropped_is_cancelled(lapsed, update):
    pay(50)

    update(lapsed, events=["payment.failed"], filters=OLD)

    assert statuses() == {"CANCELLED": 1}


def test_a_backlog_larger_than_a_step_is_finished_by_the_job(lapsed, update, monkeypatch):
    monkeypatch.setattr(holding, "STEP", 2)
    for amount in (5, 50) * 4:
        pay(amount)

    update(lapsed, filters=NEW)
    holding.reconcile()

    assert statuses() == {"CANCELLED": 4, "PENDING": 4}


@pytest.mark.postgresql
@races.committing
def test_one_that_commits_after_the_save_is_judged_too(lapsed):
    with races.uncommitted(lambda: [pay(5), pay(50)]):
        endpoints.update(OWNER, lapsed, filters=NEW)
    holding.reconcile()

    assert statuses() == {"CANCELLED": 1, "PENDING": 1}


def test_replays_send_nothing_that_was_excluded(doomed, clock, update):
    clock.shift(180 * DAY)
    since = timezone.now()
    events = [pay(5), pay(5, versions=[1])]
    clock.shift(2 * DAY)
    events.append(pay(5))

    def replayed():
        doomed.refresh_from_db()
        again = sum(len(replay.redeliver(OWNER, event)) for event in events)
        return again + replay.recover(OWNER, doomed, since)

    assert replayed() == 0
    sunsets.run()
    assert replayed() == 0
    update(doomed, filters=NEW)
    assert replayed() == 0
    update(doomed, filters=[])
    assert replay.recover(OWNER, doomed, since) == 3


def test_a_trial_of_new_filters_ignores_the_hold_and_leaves_it(lapsed):
    pay(50)

    assert [verdict.passes for verdict in stored_events.try_filters(lapsed, OLD)] == [True]
    assert statuses() == {"HELD": 1}


def test_the_merchant_is_told_and_warned_before_they_age_out(lapsed, clock):
    pay(50)
    sunsets.run()
    sunsets.run()
    for fact in ("holding", "“amount is above 10” does not fit", str(lapsed.id)):
        assert fact in Notice.objects.get().body

    clock.shift(28 * DAY)
    held_expiry.warn()
    assert "filters" in Notice.objects.get(key__startswith=held_expiry.WARNING).body
    clock.shift(3 * DAY)
    held_expiry.expire(lambda: False)

    assert statuses() == {"DEAD": 1}


def test_deleting_the_endpoint_cancels_them(lapsed):
    pay(50)

    endpoints.delete(OWNER, lapsed)

    assert "deleted" in explanations.of_delivery(Delivery.objects.get(), None)
