"""The feed when the clock runs an hour ahead and is then corrected."""

from datetime import timedelta

import pytest

from tests.api.test_feed import Reader
from webhooks.history import feed
from webhooks.models import Event, Feed

HOUR = timedelta(hours=1)


@pytest.fixture
def new(publish):
    return lambda count=1: [str(publish().id) for _ in range(count)]


def test_a_reader_carries_on_through_the_jump_and_its_correction(shop, new, clock):
    reader, published, read = Reader(shop), [], []
    for shift in (0, HOUR, -HOUR, HOUR):
        clock.shift(shift)
        published += new(3)
        read += reader.poll(limit=2)
    read += reader.drain(limit=2)

    assert sorted(read) == sorted(published)


@pytest.mark.parametrize("away", [0, 2 * HOUR])
def test_a_reader_that_started_now_while_it_was_ahead_misses_nothing(shop, new, clock, away):
    new()
    clock.shift(HOUR)
    new()
    reader = Reader(shop, since="now")
    assert reader.poll() == []
    clock.shift(-HOUR)

    later = new(2)
    clock.shift(away)

    assert reader.drain() == later


def test_nor_does_a_busy_merchants_reader(shop, new, clock, monkeypatch):
    monkeypatch.setattr(feed, "NUMBERED_AT_START", 2)
    clock.shift(HOUR)
    new(5)
    reader = Reader(shop, since="now")
    assert reader.poll() == []
    clock.shift(-HOUR)

    for _ in range(2):
        [later] = new()
        assert later in reader.drain()


def test_starting_now_after_the_correction_leaves_out_what_came_before(shop, new, clock):
    clock.shift(HOUR)
    new()
    clock.shift(-HOUR)
    reader = Reader(shop, since="now")

    assert reader.poll() == []
    later = new()
    assert reader.poll() == later


def test_a_restored_backup_whose_clock_is_behind_the_cursor_skips_nothing(shop, new, clock):
    clock.shift(HOUR)
    reader, before = Reader(shop), new()
    assert reader.poll() == before
    clock.shift(-HOUR)
    Feed.objects.all().delete()
    Event.objects.all().delete()

    later = new()

    assert (reader.drain(), reader.drain()) == (later, [])
