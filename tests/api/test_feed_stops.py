"""The feed withholds what a stop covers, and skips nothing afterwards."""

import random
from datetime import timedelta

import pytest

from tests.api.calls import refusal
from tests.api.test_feed import Reader
from tests.steps import STAFF
from webhooks.deliveries import stops
from webhooks.history import feed_cursor
from webhooks.models import Event

CAPTURED, FAILED = "payment.captured", "payment.failed"


@pytest.fixture
def new(publish):
    return lambda type, count=1: [str(publish(type).id) for _ in range(count)]


def stop(**scope):
    return stops.create(STAFF, "A bad deploy", **scope)


@pytest.mark.parametrize("scope", [{}, {"merchant": "acme"}])
def test_the_whole_feed_waits(shop, new, scope):
    reader, made = Reader(shop), stop(**scope)
    ids = new(CAPTURED) + new(FAILED)

    assert (reader.poll(), reader.more) == ([], False)
    stops.lift(STAFF, made.id)
    assert reader.drain() == ids


def test_another_merchants_stop_changes_nothing(shop, new, make_merchant):
    other = make_merchant("other").id
    stop(merchant=other), stop(merchant=other, type=CAPTURED)

    assert new(CAPTURED) == Reader(shop).poll()


def test_other_types_go_on_and_what_is_withheld_counts_as_unread(shop, new):
    reader, made = Reader(shop), stop(type=CAPTURED)
    withheld, others = new(CAPTURED, 5), new(FAILED, 3)

    assert reader.drain(limit=2) == others
    assert not Event.objects.filter(id__in=withheld, feed_position__gt=0).exists()
    stops.lift(STAFF, made.id)
    assert reader.drain(limit=2) == withheld


def test_what_another_reader_has_had_is_withheld_too_and_neither_gets_it_twice(shop, new):
    quick, slow = Reader(shop), Reader(shop)
    captured, failed = new(CAPTURED, 3), new(FAILED, 2)
    quick.drain()
    made = stop(type=CAPTURED)

    assert slow.drain(limit=1) == failed
    stops.lift(STAFF, made.id)
    assert (slow.drain(limit=1), quick.drain()) == (captured, [])
    assert len(slow.query["cursor"]) == len(Reader(shop).caller.get("/feed").json()["cursor"])


def test_a_reader_that_starts_now_never_gets_what_came_before(shop, new):
    made = stop(type=CAPTURED)
    new(CAPTURED)
    reader = Reader(shop, since="now")
    reader.poll()
    later = new(CAPTURED)
    reader.poll()

    stops.lift(STAFF, made.id)
    assert reader.drain() == later


def test_a_reader_is_told_if_withheld_events_have_aged_out(shop, new, clock):
    reader = Reader(shop, since="now")
    reader.poll()
    stop(type=CAPTURED)
    new(CAPTURED)
    for _ in range(2):
        clock.shift(timedelta(days=14))
        reader.poll()

    clock.shift(timedelta(days=3))
    refusal(shop.get("/feed", **reader.query), 410, "cursor")


def test_if_the_cursor_cannot_hold_the_stopped_types_the_whole_feed_waits(shop, new, monkeypatch):
    monkeypatch.setattr(feed_cursor, "_ROOM", 10)
    reader, made = Reader(shop), stop(type=CAPTURED)
    ids = new(CAPTURED) + new(FAILED)

    assert reader.poll() == []
    stops.lift(STAFF, made.id)
    assert reader.drain() == ids


@pytest.mark.parametrize("seed", range(3))
def test_however_stops_overlap_each_reader_gets_each_event_once(shop, new, seed):
    chance, types, in_force = random.Random(seed), {}, []
    had = {Reader(shop): [] for _ in range(3)}
    for _ in range(60):
        type = chance.choice([CAPTURED, FAILED])
        types |= dict.fromkeys(new(type), type)
        if in_force and chance.random() < 0.3:
            stops.lift(STAFF, in_force.pop(chance.randrange(len(in_force))).id)
        elif chance.random() < 0.25:
            in_force.append(stop(type=chance.choice([CAPTURED, FAILED, type, None])))
        reader = chance.choice(list(had))
        ids = reader.poll(limit=chance.randint(1, 4))
        assert not any(each.covers(types[id], "acme") for each in in_force for id in ids)
        had[reader] += ids

    for each in in_force:
        stops.lift(STAFF, each.id)
    for reader, ids in had.items():
        assert sorted(ids + reader.drain(limit=7)) == sorted(types)
