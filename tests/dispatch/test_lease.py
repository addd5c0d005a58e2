"""Dispatchers share the endpoints out, and one that has lost its lease sends nothing."""

import time
from contextlib import closing
from datetime import timedelta

import pytest
from django.db.models import F
from django.db.models.functions import Now

from tests.dispatching import Dispatch
from tests.steps import statuses
from webhooks import models
from webhooks.contract.shards import SHARDS
from webhooks.dispatch import lease
from webhooks.dispatch.lease import Lease

pytestmark = pytest.mark.django_db


def renew(*dispatchers, **state):
    """Lets each renew twice, and returns how many shards they hold. No shard is ever held twice."""
    for each in dispatchers * 2:
        each.renew(**state)
        leased = [shard for row in models.Lease.objects.all() for shard in row.shards]
        assert len(leased) == len(set(leased))
    return sorted(len(each.shards) for each in dispatchers)


def let_leases_run_out():
    models.Lease.objects.update(expires_at=Now() - timedelta(seconds=1))


def test_dispatchers_join_and_leave_with_no_setting():
    first, second, third = Lease(), Lease(), Lease()

    assert renew(first) == [SHARDS]
    assert renew(second, first) == [32, 32]
    assert renew(third, second, first) == [21, 21, 22]
    second.give_up()
    assert renew(first, third) == [32, 32]


def test_a_shard_is_given_up_only_once_its_answers_are_recorded():
    first, second = Lease(), Lease()
    renew(first)

    assert renew(second, first, busy={62, 63}) == [30, 32]
    assert not {62, 63} & (first.shards | second.shards)
    assert renew(first, second) == [32, 32]


def test_shards_move_only_once_a_silent_dispatchers_lease_has_run_out():
    frozen, alive = Lease(), Lease()
    renew(frozen)
    assert renew(alive) == [0]

    let_leases_run_out()

    assert renew(alive) == [SHARDS]
    assert lease.still_held({frozen.token, alive.token}) == {alive.token}
    assert renew(frozen, alive) == [32, 32]


def test_a_lease_from_before_the_clock_was_put_back_does_not_last():
    renew(Lease())
    models.Lease.objects.update(expires_at=F("expires_at") + timedelta(hours=1))

    assert renew(Lease()) == [SHARDS]


def test_no_request_starts_that_could_outlast_the_lease(monkeypatch):
    now = time.monotonic()
    monkeypatch.setattr(time, "monotonic", lambda: now)
    renew(own := Lease())
    token = own.token
    assert own.covers(token)

    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: now + 3.001)
        assert not own.covers(token)
    models.Lease.objects.all().delete()
    renew(own)

    assert not own.covers(token)


def test_those_that_catch_up_at_one_host_share_its_bound():
    first, second, third = Lease(), Lease(), Lease()
    renew(first, second, third)
    for _ in range(2):
        first.renew(hosts=["mall:443", "shop:443"])
        second.renew(hosts=["mall:443"])
        third.renew()

    assert first.host_shares == {"mall:443": 0.5, "shop:443": 1}
    third.renew(hosts=["shop:443"])
    assert third.host_shares["shop:443"] < 0.04, "until the first has seen it come"
    first.renew(hosts=["shop:443"])
    third.renew(hosts=["shop:443"])
    assert first.host_shares["shop:443"] == third.host_shares["shop:443"] == 0.5


def test_a_dispatcher_that_wakes_without_its_lease_sends_nothing(
    endpoint, receiver, publish, dispatch
):
    dispatch()
    let_leases_run_out()
    (successor := Lease()).renew()
    publish()

    dispatch()

    assert (receiver.requests, statuses()) == ([], {"PENDING": 1})
    successor.give_up()
    dispatch.close()
    with closing(Dispatch()) as next_owner:
        next_owner()
    assert statuses() == {"DELIVERED": 1}
