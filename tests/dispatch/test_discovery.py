"""A new event is found as new, even where an overdue one is at the head of its endpoint's queue."""

from datetime import timedelta

import pytest
from django.utils import timezone

from webhooks.dispatch.discovery import Discovery
from webhooks.dispatch.scheduler import Line


@pytest.fixture
def discovery(endpoint, publish, time_machine):
    time_machine.move_to(timezone.now(), tick=False)
    publish()
    time_machine.shift(600)
    discovery = Discovery(lambda _: True)
    discovery.refresh(timezone.now())
    assert (counts(discovery, Line.OVERDUE), counts(discovery, Line.NEW)) == ([None], [])
    return discovery


def counts(discovery, line):
    return [each.count for queue in discovery.lines[line].values() for each in queue.values()]


def look_for(seconds, discovery, time_machine):
    for _ in range(seconds * 4):
        time_machine.shift(0.25)
        discovery.refresh(timezone.now())


def test_an_event_whose_commit_was_slow_is_still_new(discovery, publish, time_machine):
    look_for(3, discovery, time_machine)
    time_machine.shift(timedelta(seconds=-2))
    publish()
    time_machine.shift(2)

    look_for(1, discovery, time_machine)

    assert counts(discovery, Line.NEW) == [1]


def test_events_that_come_while_an_earlier_one_waits_are_all_counted(
    discovery, publish, time_machine
):
    for _ in range(2):
        publish()
        look_for(2, discovery, time_machine)

    assert counts(discovery, Line.NEW) == [2]
