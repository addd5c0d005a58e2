from datetime import timedelta
from uuid import UUID

from django.utils import timezone

from merchants import audit
from webhooks.health import suspension
from webhooks.history import replay
from webhooks.models import Delivery, Endpoint, Event
from webhooks.operations import service_status


def test_the_backlog_tells_pending_from_held(make_endpoint, publish):
    make_endpoint()
    make_endpoint()
    make_endpoint(enabled=False)
    publish()

    assert (
        service_status.pending().value,
        service_status.held().value,
        service_status.dead_letters().value,
    ) == (2, 1, 0)


def test_a_count_says_when_it_stopped_at_its_ceiling(endpoint, publish):
    for _ in range(3):
        publish()

    assert [str(service_status.pending(ceiling)) for ceiling in (2, 3)] == ["2+", "3"]


def test_a_retry_that_is_not_yet_due_is_not_overdue(endpoint, publish):
    publish()
    Delivery.objects.update(due_at=timezone.now() + timedelta(hours=1))

    assert service_status.oldest_due_age() == timedelta()


def test_the_oldest_due_age_is_that_of_the_worst_endpoint(make_endpoint, publish):
    endpoints = [make_endpoint() for _ in range(3)]
    publish()
    for endpoint, hours in zip(endpoints, (1, 3, 2), strict=True):
        endpoint.deliveries.update(due_at=timezone.now() - timedelta(hours=hours))

    assert service_status.oldest_due_age() // timedelta(hours=1) == 3


def test_a_replay_clears_a_dead_letter_and_counts_once_if_it_dies(answering, publish, dispatch):
    first, _ = answering(410), answering(410)
    event = Event.objects.get(id=publish().id)
    dispatch()
    assert service_status.unreplayed_dead_letters() == 2

    replay.redeliver(audit.SYSTEM, event, first)
    assert service_status.unreplayed_dead_letters() == 1

    dispatch()
    assert (
        service_status.unreplayed_dead_letters(),
        service_status.dead_letters().value,
    ) == (2, 3)


def test_unreplayed_dead_letters_are_counted_past_ten_thousand(answering, publish, dispatch):
    answering(410)
    publish()
    dispatch()
    row = Delivery.objects.values().get()
    Delivery.objects.bulk_create(
        Delivery(**row | {"id": UUID(int=n), "event_id": UUID(int=n)}) for n in range(10_001)
    )

    assert service_status.unreplayed_dead_letters() == 10_002


def test_dead_letters_of_a_deleted_endpoint_wait_for_nobody(answering, publish, dispatch):
    answering(410)
    publish()
    dispatch()

    Endpoint.objects.update(deleted_at=timezone.now())

    assert service_status.unreplayed_dead_letters() == 0


def test_an_endpoint_nears_suspension_and_then_is_suspended(answering, publish, dispatch, settings):
    settings.WEBHOOKS_SUSPEND_AFTER_EVENTS = 5
    settings.WEBHOOKS_SUSPEND_MIN_SECONDS = 0
    settings.WEBHOOKS_RETRY_DELAYS = [0, 3600]  # Two attempts each, and only events count.
    broken, _ = answering(500), answering(200)
    seen = []
    for _ in range(5):
        publish()
        dispatch()
        suspension.suspend_unhealthy()
        seen.append(service_status.nearing_suspension())

    assert seen == [{}, {}, {}, {broken: 4}, {}]
    assert service_status.suspended_endpoints() == 1
    assert service_status.endpoints_by_status() == {
        "ACTIVE": 1,
        "DISABLED": 0,
        "SUSPENDED_UNHEALTHY": 1,
    }
