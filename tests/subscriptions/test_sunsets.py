from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from tests.captures import BOTH, TYPE, V1, V2, predicate, put, seen
from tests.steps import OWNER
from webhooks import endpoints, publishing
from webhooks.contract.refusals import Conflict, Invalid
from webhooks.endpoints import sunsets
from webhooks.health import pings
from webhooks.models import Endpoint, Notice
from webhooks.operations import housekeeping
from webhooks.subscriptions import pins

DAY = timedelta(days=1)


@pytest.fixture
def old(make_endpoint):
    endpoint = make_endpoint(filters=[predicate("amount", "gt", 10)])
    put(2, live=True)
    return endpoint


def deprecate(days=180):
    now = timezone.now()
    return put(1, deprecated_at=now, sunset_at=now + days * DAY)


def subjects():
    sunsets.run()
    return list(Notice.objects.order_by("id").values_list("subject", flat=True))


def test_only_a_deprecated_versions_requests_carry_the_headers(
    old, make_endpoint, receiver, dispatch
):
    make_endpoint(receiver.url("/new"))
    publishing.publish("acme", TYPE, versions=BOTH)
    dispatch()
    dates = datetime(2090, 1, 1, tzinfo=UTC), datetime(2091, 1, 1, tzinfo=UTC)
    put(1, deprecated_at=dates[0], sunset_at=dates[1])
    publishing.publish("acme", TYPE, versions=BOTH)
    dispatch()
    pings.send_sample(OWNER, old, TYPE)

    def dated(path):
        sent = (request.headers for request in receiver.received(path))
        return [(headers.get("Deprecation"), headers.get("Sunset")) for headers in sent]

    both = ("@3786912000", "Mon, 01 Jan 2091 00:00:00 GMT")
    assert dated("/webhooks") == [(None, None), both, both]
    assert dated("/new") == [(None, None)] * 2


def test_a_sunset_needs_180_days_of_notice_unless_the_setting_shortens_it(old, settings):
    with pytest.raises(Invalid, match="180 days' notice"):
        deprecate(179.99)
    settings.WEBHOOKS_SUNSET_NOTICE_DAYS = 30

    assert deprecate(30).status == "deprecated"


def test_backdating_gives_no_notice(old):
    put(1, deprecated_at=timezone.now() - 200 * DAY)

    with pytest.raises(Invalid, match="180 days' notice"):
        put(1, sunset_at=timezone.now() + DAY)


def test_a_sunset_needs_a_deprecation_and_somewhere_to_go(db):
    with pytest.raises(Invalid, match="deprecated_at: is required"):
        put(1, sunset_at=timezone.now() + 200 * DAY)
    put(2)
    with pytest.raises(Conflict, match="Make another live first"):
        deprecate()


def test_merchants_still_on_it_are_told_once_and_reminded_twice(
    old, make_endpoint, make_merchant, clock
):
    also_old = make_endpoint(versions={TYPE: 1})
    make_endpoint(merchant=make_merchant("moved"))
    make_endpoint(merchant=make_merchant("elsewhere"), events=["payment.failed"])
    deprecate()

    counts = []
    for days in (0, 0, 100, 51, 1, 22):
        clock.shift(days * DAY)
        if days == 100:
            Notice.objects.update(sent_at=timezone.now() - 100 * DAY)
            housekeeping.tidy()
        counts.append(len(subjects()))

    assert counts == [1, 1, 1, 2, 2, 3]
    notice = Notice.objects.first()
    assert notice.merchant_id == "acme"
    for fact in (old.id, also_old.id, "amount is removed", f'{{"versions": {{"{TYPE}": 2}}}}'):
        assert str(fact) in notice.body


def test_at_the_sunset_they_move_to_the_oldest_live_version_and_are_told(
    old, receiver, dispatch, clock
):
    endpoints.update(OWNER, old, filters=[predicate("payment_id", "present")])
    put(3, live=True)
    deprecate()
    clock.shift(181 * DAY)

    # It holds from that moment, before the job has run.
    publishing.publish("acme", TYPE, versions=BOTH)
    dispatch()
    assert seen(receiver) == [(2, V2)]
    assert pins.of(old)[TYPE] == 2

    assert subjects() == subjects() == [f"Your {TYPE} webhooks have moved to version 2"]
    assert Endpoint.objects.get().versions[TYPE] == 2
    with pytest.raises(Invalid, match="past its sunset"):
        endpoints.update(OWNER, old, versions={TYPE: 1})


def test_an_unchanged_publisher_outlives_the_sunset(old, publish, receiver, dispatch, clock):
    deprecate()
    clock.shift(181 * DAY)

    publish(data=V1)
    dispatch()

    assert seen(receiver) == [(1, V1)]
