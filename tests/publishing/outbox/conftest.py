"""Readers that take one turn at a time, on a real publisher's database and the group commit."""

import threading

import pytest
from django.db import connection

from testbed import Outbox
from tests.steps import PAYMENT, event_for
from webhooks.models import Event
from webhooks.publishing import group_commit
from webhooks.publishing.outbox import reader
from webhooks.publishing.submissions import Submission


@pytest.fixture
def outbox(postgres):
    return Outbox(postgres)


@pytest.fixture
def make_reader(transactional_db, monkeypatch):
    monkeypatch.setattr(reader, "RENEW_SECONDS", 0)
    made = []

    def make(outbox, name=None):
        made.append(reader.Reader(name or outbox.name, {"dsn": outbox.url}))
        return made[-1]

    yield make
    for each in made:
        each._table.close()
    for alone in (False, True):
        _close_the_connection_of_the_group_commit(alone)


def _close_the_connection_of_the_group_commit(alone):
    closed = threading.Event()
    nothing = Submission([], on_done=lambda _: (connection.close(), closed.set()))
    group_commit.of_this_process().submit(nothing, alone=alone)
    assert closed.wait(30)


def turn(reader):
    reader.take_turn(threading.Event())
    return reader.fault()


@pytest.fixture
def read(make_reader, outbox):
    """Takes one turn at `outbox`, and returns the reader's fault."""
    usual = make_reader(outbox)
    return lambda: turn(usual)


@pytest.fixture
def event(merchant):
    """An event with this subject, by which `accepted` knows it."""
    return lambda subject, **fields: (
        event_for(merchant, subject=str(subject), data=PAYMENT) | fields
    )


def accepted():
    return list(Event.objects.order_by("accepted_at").values_list("subject", flat=True))
