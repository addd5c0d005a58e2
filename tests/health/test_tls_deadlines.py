"""An endpoint's time on TLS 1.2 runs out, with a real dispatcher and real TLS sockets."""

from datetime import timedelta

import pytest
from django.utils import timezone

from merchants import audit
from merchants.models import AuditEntry
from tests.steps import OWNER, attempts, statuses, suspend
from webhooks import endpoints, tasks
from webhooks.health import pings
from webhooks.models import Delivery, Notice
from webhooks.support import explanations

PLATFORM = audit.Actor(audit.Kind.PLATFORM, "a platform key")
DAY = 24 * 3600


@pytest.fixture
def old(make_receiver):
    return make_receiver(tls12_only=True)


@pytest.fixture
def allow(make_endpoint, old, settings, clock):
    settings.WEBHOOKS_ALLOW_TLS_1_2 = True
    clock.move_to(timezone.now().replace(hour=12))

    def allow(endpoint=None, days=0):
        last_day = timezone.now().date() + timedelta(days=days)
        endpoint = endpoint or make_endpoint(old.url())
        return endpoints.update(PLATFORM, endpoint, tls_1_2_until=last_day)

    return allow


@pytest.fixture
def held(allow, clock, publish):
    endpoint = allow()
    clock.shift(DAY)
    publish()
    assert checked(endpoint).suspended_for == "no_tls_1_3"
    return endpoint


def checked(endpoint):
    tasks.check_tls_deadlines()
    endpoint.refresh_from_db()
    return endpoint


def actions(endpoint):
    entries = AuditEntry.objects.filter(target=endpoint.id, actor_kind="system").order_by("id")
    return [entry.action.removeprefix("endpoint.") for entry in entries]


def test_deliveries_are_held_from_the_date_until_the_receiver_has_tls_1_3(
    allow, old, publish, dispatch, clock, settings
):
    settings.WEBHOOKS_RETRY_DELAYS = []
    endpoint = allow()
    clock.move_to(timezone.now().replace(hour=23, minute=58))
    publish()
    dispatch()
    assert checked(endpoint).status == "ACTIVE"
    assert [request.tls_version for request in old.requests] == ["TLSv1.2"]

    clock.shift(180)
    late = [publish().id]
    dispatch()
    assert "time on TLS 1.2 is over" in attempts(event=late[0])[0].error
    assert checked(endpoint).status == "SUSPENDED_UNHEALTHY"
    late.append(publish().id)
    clock.shift(61)
    checked(endpoint)
    dispatch()
    assert (statuses(), len(old.requests)) == ({"DELIVERED": 1, "HELD": 2}, 1)
    assert "lacked TLS 1.3" in explanations.of_delivery(Delivery.objects.get(event=late[1]), None)
    assert "does not offer TLS 1.3" in Notice.objects.get(key__startswith="suspended").body

    old.enable_tls13()
    clock.shift(61)
    checked(endpoint)
    dispatch()

    assert statuses() == {"DELIVERED": 3}
    assert {request.tls_version for request in old.requests[1:]} == {"TLSv1.3"}
    assert (checked(endpoint).tls_1_2_until, endpoint.suspended_for) == (None, None)
    assert actions(endpoint) == ["suspended", "resumed", "reached_over_tls_1_3"]


def test_a_receiver_that_has_tls_1_3_in_time_notices_nothing(allow, old, clock):
    endpoint = allow()
    old.enable_tls13()
    clock.shift(DAY)

    assert (checked(endpoint).status, endpoint.tls_1_2_until) == ("ACTIVE", None)
    assert (old.connections, old.requests) == (1, [])


@pytest.mark.parametrize("how", ["new host", "removed", "setting"])
def test_its_time_can_end_early(allow, old, publish, dispatch, settings, names, how):
    names["localhost"] = ["127.0.0.1"]
    endpoint = allow(days=90)
    if how == "new host":
        endpoints.update(OWNER, endpoint, url=old.url(host="localhost"))
    elif how == "removed":
        endpoints.update(PLATFORM, endpoint, tls_1_2_until=None)
    else:
        settings.WEBHOOKS_ALLOW_TLS_1_2 = False
    publish()
    dispatch()

    assert checked(endpoint).suspended_for == "no_tls_1_3"
    assert (statuses(), old.requests) == ({"HELD": 1}, [])


def test_more_time_releases_what_is_held(held, allow, dispatch):
    checked(allow(held, days=10))
    dispatch()

    assert statuses() == {"DELIVERED": 1}
    assert checked(held).tls_1_2_allowed_until


def test_the_merchant_can_verify_it_at_once(held, old):
    assert "does not offer TLS 1.3" in pings.verify(OWNER, held).attempt.error
    old.enable_tls13()

    assert pings.verify(OWNER, held).released == 1
    suspend(held)
    assert held.suspended_for == "failures"


def test_a_ping_that_is_refused_is_repeated_only_every_five_minutes(held, old, clock):
    old.enable_tls13()
    old.answer(503, 200)

    for seconds, status in (
        (61, "SUSPENDED_UNHEALTHY"),
        (61, "SUSPENDED_UNHEALTHY"),
        (240, "ACTIVE"),
    ):
        clock.shift(seconds)
        assert checked(held).status == status
    assert len(old.requests) == 2


def test_a_receiver_that_is_down_is_not_said_to_lack_tls_1_3(
    allow, make_endpoint, closed_port, clock
):
    endpoint = allow(make_endpoint(f"https://127.0.0.1:{closed_port()}/"))
    clock.shift(DAY)

    assert checked(endpoint).status == "ACTIVE"
    assert endpoint.tls_1_2_until


@pytest.mark.parametrize("stop", [suspend, lambda endpoint: endpoints.disable(OWNER, endpoint)])
def test_an_endpoint_that_is_out_of_use_for_another_cause_is_left_alone(allow, old, clock, stop):
    endpoint = allow()
    stop(endpoint)
    clock.shift(DAY)

    assert checked(endpoint).status != "ACTIVE"
    assert (old.connections, endpoint.suspended_for_tls) == (0, False)


def test_the_merchant_and_the_operators_are_told_30_7_and_1_days_before(allow, clock, merchant):
    first, second = allow(days=40), allow(days=40)
    last_day, told = first.tls_1_2_until, []

    for days_left in range(41, 0, -1):
        Notice.objects.update(sent_at=timezone.now())
        checked(first)
        checked(first)
        new = Notice.objects.filter(sent_at=None).order_by("id")
        told += [(days_left, notice.merchant) for notice in new]
        for notice in new:
            assert all(str(fact) in notice.body for fact in (first.id, second.id, last_day))
        clock.shift(DAY)

    assert told == [(days, to) for days in (30, 7, 1) for to in (merchant, None)]
