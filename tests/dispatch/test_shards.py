"""Dispatchers share the endpoints out, and one that has lost its lease can claim nothing."""

from contextlib import closing
from datetime import timedelta

import pytest
from django.db.models import F
from django.db.models.functions import Now

from tests.steps import statuses
from webhooks.dispatch import shards
from webhooks.dispatch.loop import Loop
from webhooks.dispatch.shards import SHARDS, Shards
from webhooks.models import Lease

pytestmark = pytest.mark.django_db


@pytest.fixture
def renew(monkeypatch):
    """Lets each renew twice, and returns how many shards they hold. No shard is ever held twice."""
    monkeypatch.setattr(shards, "RENEW_SECONDS", 0)

    def renew(*dispatchers):
        for each in dispatchers * 2:
            each.renew()
            leased = [shard for lease in Lease.objects.all() for shard in lease.shards]
            assert len(leased) == len(set(leased))
        return sorted(len(each.held) for each in dispatchers)

    return renew


def let_leases_run_out():
    Lease.objects.update(expires_at=Now() - timedelta(seconds=1))


def test_dispatchers_join_and_leave_with_no_setting(renew):
    first, second, third = Shards(), Shards(), Shards()

    assert renew(first) == [SHARDS]
    assert renew(second, first) == [32, 32]
    assert renew(third, second, first) == [21, 21, 22]
    second.give_up()
    assert renew(first, third) == [32, 32]


def test_shards_move_only_once_a_silent_dispatchers_lease_has_run_out(renew):
    frozen, alive = Shards(), Shards()
    renew(frozen)
    assert renew(alive) == [0]

    let_leases_run_out()

    assert renew(alive) == [SHARDS]
    assert (frozen.fence(), bool(alive.fence())) == (None, True)
    assert renew(frozen, alive) == [32, 32]


def test_a_lease_from_before_the_clock_was_put_back_does_not_last(renew):
    renew(Shards())
    Lease.objects.update(expires_at=F("expires_at") + timedelta(hours=1))

    assert renew(Shards()) == [SHARDS]


def test_a_dispatcher_that_wakes_without_its_lease_sends_nothing(
    endpoint, receiver, publish, dispatch, monkeypatch
):
    monkeypatch.setattr(shards, "RENEW_SECONDS", 3600)
    dispatch()
    let_leases_run_out()
    (successor := Shards()).renew()
    publish()

    dispatch()

    assert (receiver.requests, statuses()) == ([], {"PENDING": 1})
    successor.give_up()
    with closing(Loop(round_seconds=0.002)) as loop:
        Lease.objects.all().delete()
        loop.run()
    assert statuses() == {"DELIVERED": 1}
