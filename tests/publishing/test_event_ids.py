import json
from decimal import Decimal
from functools import partial
from importlib import import_module
from unittest import mock

import pytest
from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests import races
from tests.captures import BOTH, V1, V2, put
from tests.steps import PAYMENT, event_for
from webhooks.history import event_keys, retention
from webhooks.models import Bookmark, Event, EventKey, IdSalt
from webhooks.publishing import publish_each, publish_event

pytestmark = pytest.mark.django_db


@pytest.fixture
def event(merchant):
    return event_for(merchant, idempotency_key="capture-1")


@pytest.fixture(autouse=True)
def _as_a_new_process():
    event_keys.salt.cache_clear()
    yield
    event_keys.salt.cache_clear()


def lost_in_a_restore(event):
    backed_up = list(EventKey.objects.all())
    id = publish_event(event).id
    Event.objects.all().delete()
    EventKey.objects.all().delete()
    EventKey.objects.bulk_create(backed_up)
    return id


def test_what_would_have_been_a_repeat_gets_the_same_id_after_a_restore(event):
    data = PAYMENT | {"fees": [Decimal("10.10"), 1000, 0], "note": "é"}
    respelt = (
        '{"note": "\\u00e9", "fees": [1.01e1, 1000.0, -0.0], "currency": "EUR", "amount": 1999, '
        '"payment_id": "pay_1"}'
    )
    first = lost_in_a_restore(event | {"data": data})
    event_keys.salt.cache_clear()

    again = publish_event(event | {"data": respelt, "time": "2026-04-17"})

    assert (again.id, again.repeat, first.version) == (first, False, 4)
    assert json.loads(bytes(Event.objects.get().body))["id"] == str(first)


def test_the_id_is_the_same_whichever_versions_are_sent(event):
    put(2)
    ways = [{"data": V1}, *({"data": None, "versions": given} for given in (BOTH, {2: V2}))]

    assert len({lost_in_a_restore(event | way) for way in ways}) == 1


def test_another_key_or_none_gets_another_id(event, make_merchant):
    changes = [
        {},
        {"merchant": make_merchant("other").id},
        {"type": "payment.failed"},
        {"idempotency_key": "capture-2"},
        *[{"idempotency_key": None}] * 2,
    ]

    ids = {lost_in_a_restore(event | change) for change in changes}

    assert len(ids | {lost_in_a_restore(event | {"test": True})}) == len(changes) + 1


@pytest.mark.usefixtures("undated")
def test_a_key_used_again_after_pruning_does_not_look_like_a_duplicate(event, clock):
    """The receiver still remembers the first id, and would drop a new event that had it."""
    ids = []
    for _ in range(3):
        lost = lost_in_a_restore(event)
        new, repeat = publish_each([event] * 2)
        assert (new.id, new.repeat, repeat.id, repeat.repeat) == (lost, False, lost, True)
        assert json.loads(bytes(Event.objects.get().body))["id"] == str(lost)
        ids.append(lost)
        clock.shift(30.1 * 86400)
        assert retention.prune_events() == 1

    assert len(set(ids)) == 3


@pytest.mark.usefixtures("undated")
def test_an_id_is_spent_only_if_it_had_a_key_and_only_while_receivers_keep_it(event, clock):
    counts = []
    for key, days in (("capture-1", 31), (None, 60), (None, 31)):
        publish_event(event | {"idempotency_key": key})
        clock.shift(days * 86400)
        retention.prune_events()
        counts.append(EventKey.objects.count())

    assert counts == [1, 1, 0]


@races.committing
def test_the_same_key_at_once_is_one_event(event):
    receipts = races.at_once(*[partial(publish_event, event)] * 4)

    assert sorted(receipt.repeat for receipt in receipts) == [False, True, True, True]


def test_equal_events_in_one_batch_are_stored_once(event):
    receipts = publish_each([event] * 3)

    assert [receipt.repeat for receipt in receipts] == [False, True, True]
    assert {receipt.id for receipt in receipts} == {Event.objects.get().id}


def test_an_id_depends_on_the_salt_and_does_not_change_between_releases(event):
    before = lost_in_a_restore(event)
    IdSalt.objects.update(value=bytes(32))
    event_keys.salt.cache_clear()

    assert str(lost_in_a_restore(event)) == "8b3aed8b-6c51-4fd7-bf44-fc12b29c7df4" != str(before)


def test_copying_the_keys_in_an_upgrade_carries_on_where_it_was_interrupted(event, monkeypatch):
    migration = import_module("webhooks.migrations.0016_event_keys")
    monkeypatch.setattr(migration, "STEP", 2)
    events = [event | {"idempotency_key": f"capture-{number}"} for number in range(7)]
    ids = [publish_event(each).id for each in events]
    EventKey.objects.all().delete()
    with mock.patch.object(Bookmark, "delete", side_effect=SystemExit), pytest.raises(SystemExit):
        migration.copy_keys(apps, mock.Mock(connection=connection))
    assert EventKey.objects.count() == 6

    with CaptureQueriesContext(connection) as queries:
        migration.copy_keys(apps, mock.Mock(connection=connection))

    assert sum("INSERT" in query["sql"] for query in queries) == 1
    assert [(r.id, r.repeat) for r in publish_each(events)] == [(id, True) for id in ids]
