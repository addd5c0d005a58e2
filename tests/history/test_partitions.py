"""On PostgreSQL a day of history goes by dropping its partitions."""

from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from tests import races
from tests.steps import OWNER, PAYMENT, attempts, statuses
from webhooks import endpoints
from webhooks.history import partitions, retention
from webhooks.messaging import notices
from webhooks.models import Attempt, Delivery, Event
from webhooks.models.days import UNDATED
from webhooks.operations import incidents

pytestmark = [pytest.mark.postgresql, races.committing]

DAY = 86400


@pytest.fixture(autouse=True)
def today(clock, transactional_db):
    """Noon, on a day that no other test's partitions are near."""
    clock.move_to(timezone.now().replace(hour=12) - timedelta(days=400), tick=True)
    retention.make_partitions()
    began = timezone.now().date()
    yield began
    for day in partitions.days():
        if day < began + timedelta(days=300):
            partitions.drop(day)


def rows_in(table):
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT count(*) FROM {table}")
        return cursor.fetchone()[0]


def test_a_delivery_leaves_the_queue_for_its_days_partition(endpoint, publish, dispatch, today):
    publish()
    assert rows_in("webhooks_delivery_queue") == rows_in(f"webhooks_event_{today:%Y%m%d}") == 1

    dispatch()

    assert rows_in("webhooks_delivery_queue") == 0
    assert rows_in(f"webhooks_delivery_settled_{today:%Y%m%d}") == 1


def test_partitions_are_made_ahead(today):
    assert {today + timedelta(days=ahead) for ahead in range(3)} <= set(partitions.days())


def test_a_missing_partition_fails_no_publish(endpoint, receiver, publish, dispatch, clock):
    clock.shift(10 * DAY)
    receiver.answer(500, 200)

    publish()
    dispatch()
    clock.shift(16)
    dispatch()

    assert (Event.objects.get().day, statuses()) == (UNDATED, {"DELIVERED": 1})
    clock.shift(31 * DAY)
    assert retention.prune_events() == 1


def test_a_day_goes_whole_once_its_last_event_is_past_retention(
    endpoint, receiver, publish, dispatch, clock, today
):
    receiver.answer(410, 200)
    for _ in range(3):
        publish()
    dispatch()

    clock.shift(30.4 * DAY)
    retention.prune_events()
    assert Event.objects.count() == 3

    clock.shift(0.2 * DAY)
    retention.prune_events()
    assert today not in partitions.days()
    assert [model.objects.count() for model in (Event, Delivery, Attempt)] == [0, 0, 0]


def test_what_must_outlive_its_day_is_carried_forward_whole(
    make_endpoint, receiver, publish, dispatch, clock, today
):
    healthy, broken = make_endpoint(), make_endpoint(receiver.url("/broken"))
    receiver.answer(500, path="/broken")
    kept = publish(idempotency_key="once", data=PAYMENT)
    dispatch()
    endpoints.update(OWNER, broken, enabled=False)
    body = Event.objects.get().body

    clock.shift(32 * DAY)
    retention.prune_events()

    assert today not in partitions.days()
    assert (Event.objects.get().body, statuses()) == (body, {"DELIVERED": 1, "HELD": 1})
    assert [[a.status_code for a in attempts(endpoint=e)] for e in (healthy, broken)] == [
        [200],
        [500],
    ]
    assert publish(idempotency_key="once", data=PAYMENT).id == kept.id

    receiver.answer(200, path="/broken")
    endpoints.update(OWNER, broken, enabled=True)
    dispatch()
    assert receiver.received("/broken")[-1].body == body
    clock.shift(3600)
    assert retention.prune_events() + retention.prune_events() == 1


def test_a_recent_dead_letter_outlives_its_day(endpoint, receiver, publish, dispatch, clock, today):
    receiver.answer(410)
    publish()
    clock.shift(29 * DAY)
    dispatch()

    clock.shift(3 * DAY)
    retention.prune_events()

    assert today not in partitions.days()
    assert [attempt.status_code for attempt in attempts(status="DEAD")] == [410]


def test_a_long_reader_delays_the_drop_and_nothing_else(
    endpoint, publish, dispatch, clock, today, monkeypatch
):
    monkeypatch.setattr(partitions, "WAIT_SECONDS", 0.2)
    publish()
    dispatch()
    clock.shift(32 * DAY)

    with races.uncommitted(lambda: (Attempt.objects.count(), Event.objects.count())):
        retention.prune_events()
        assert today in partitions.days()
        receipt = publish()
        dispatch()
        assert Delivery.objects.get(event=receipt.id).status == "DELIVERED"

    retention.prune_events()
    assert today not in partitions.days()
    assert Event.objects.get().id == receipt.id


def test_analyze_takes_no_samples_of_a_days_bodies_or_answers(today, endpoint, publish, dispatch):
    publish()
    dispatch()
    tables = [f"webhooks_{table}_{today:%Y%m%d}" for table in ("event", "delivery_settled")]

    with connection.cursor() as cursor:
        cursor.execute(f"ANALYZE {', '.join(tables)}")
        cursor.execute("SELECT attname FROM pg_stats WHERE tablename = ANY(%s)", [tables])
        sampled = {name for (name,) in cursor.fetchall()}

    assert sampled & {"type", "status", "body", "first_success"} == {"type", "status"}


def test_a_partition_that_cannot_be_made_is_a_fault_until_it_is(clock, today):
    day = today + timedelta(days=3)
    with connection.cursor() as cursor:
        cursor.execute(f"CREATE TABLE webhooks_miss_{day:%Y%m%d} (in_the_way int)")
        clock.shift(DAY)

        retention.prune_events()
        assert retention.partition_faults() == {
            str(day): f"A partition for {day} has not been made."
        }

        cursor.execute(f"DROP TABLE webhooks_miss_{day:%Y%m%d}")
    retention.prune_events()
    assert retention.partition_faults() == {}


def test_the_job_has_some_minutes_after_midnight_to_make_the_next_day(clock, today):
    clock.move_to(timezone.now().replace(hour=0, minute=1) + timedelta(days=1), tick=True)
    assert retention.partition_faults() == {}

    clock.shift(600)
    assert list(retention.partition_faults()) == [str(today + timedelta(days=3))]


def test_a_day_that_cannot_be_dropped_becomes_a_fault(clock, today):
    with connection.cursor() as cursor:
        cursor.execute(f"CREATE VIEW report AS SELECT id FROM webhooks_event_{today:%Y%m%d}")
        clock.shift(31 * DAY)
        retention.prune_events()
        assert retention.partition_faults() == {}

        clock.shift(DAY)
        retention.prune_events()
        assert list(retention.partition_faults()) == [str(today)]

        cursor.execute("DROP VIEW report")
    retention.prune_events()
    assert retention.partition_faults() == {}


def test_a_day_that_only_some_tables_have_is_completed(endpoint, publish, dispatch, today):
    with connection.cursor() as cursor:
        cursor.execute(f"DROP TABLE webhooks_attempt_{today:%Y%m%d}")
    before = publish()
    assert list(retention.partition_faults()) == [str(today)]

    retention.make_partitions()
    after = publish()
    dispatch()

    assert dict(Event.objects.values_list("id", "day")) == {before.id: UNDATED, after.id: today}
    assert statuses() == {"DELIVERED": 2}


def test_operators_are_emailed_about_a_missing_partition(today, settings, mailoutbox):
    settings.WEBHOOKS_OPS_EMAILS = ["oncall@example.com"]
    with connection.cursor() as cursor:
        cursor.execute(f"DROP TABLE webhooks_attempt_{today:%Y%m%d}")

    incidents.review()
    incidents.review()
    notices.send_due()

    assert [each for each in mailoutbox if f"partition for {today} has not" in each.body]
