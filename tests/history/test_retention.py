from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from merchants import audit
from merchants.models import AuditEntry
from testbed import Answer
from webhooks.history import replay, retention
from webhooks.models import (
    Attempt,
    AttemptCount,
    Delivery,
    Event,
    EventBody,
    Lookup,
    Miss,
    Notice,
    RejectedPublish,
)
from webhooks.operations import housekeeping

pytestmark = pytest.mark.usefixtures("undated")

Status = Delivery.Status


def later(**delay):
    return time_machine.travel(timezone.now() + timedelta(**delay))


def stored():
    return [Event.objects.count(), Delivery.objects.count(), Attempt.objects.count()]


def test_an_old_event_goes_with_its_deliveries_and_attempts(
    make_endpoint, receiver, publish, dispatch
):
    receiver.answer(410)
    make_endpoint()
    make_endpoint()
    publish()
    dispatch()
    with later(days=2):
        young = publish()
        dispatch()

    with later(days=31):
        assert retention.prune_events() == 1

    assert stored() == [1, 2, 2]
    assert Event.objects.get().id == young.id


def test_an_event_that_went_nowhere_is_pruned_and_frees_its_idempotency_key(publish):
    publish(idempotency_key="once")

    with later(days=31):
        retention.prune_events()
        assert not publish(idempotency_key="once").repeat


@pytest.mark.parametrize("status", [Status.PENDING, Status.HELD])
def test_one_waiting_delivery_keeps_the_whole_history(
    endpoint, receiver, publish, dispatch, status
):
    receiver.answer(410)
    publish()
    dispatch()
    again = replay.redeliver(audit.SYSTEM, Event.objects.get())
    if status == Status.HELD:
        Delivery.objects.filter(id__in=again).update(status=status, due_at=None)

    with later(days=45):
        retention.prune_events()

    assert stored() == [1, 2, 1]


def test_an_event_that_had_to_stay_goes_in_a_later_round(endpoint, publish, dispatch):
    publish()
    with later(days=31):
        retention.prune_events()
        dispatch()
        assert retention.prune_events() == 0  # It is behind the bookmark.

    with later(days=31, hours=1):
        assert retention.prune_events() == 1


def test_a_late_dead_letter_stays_for_a_week(endpoint, receiver, publish, dispatch):
    receiver.answer(Answer(410))
    publish()
    with later(days=29):
        dispatch()

    with later(days=35):
        assert retention.prune_events() == 0
    with later(days=37):
        assert retention.prune_events() == 1


def test_steps_get_past_any_number_of_events_that_stay(make_endpoint, publish, monkeypatch):
    monkeypatch.setattr(retention, "STEP", 2)
    make_endpoint(events=["payment.failed"])
    for type in ["payment.failed"] * 5 + ["payment.captured"] * 5:
        publish(type)

    with later(days=31):
        assert retention.prune_events() == 5

    assert set(Event.objects.values_list("type", flat=True)) == {"payment.failed"}


def test_events_of_the_same_instant_are_not_skipped_between_steps(publish, monkeypatch):
    monkeypatch.setattr(retention, "STEP", 2)
    for _ in range(5):
        publish()
    Event.objects.update(accepted_at=timezone.now() - timedelta(days=31))

    assert retention.prune_events() == 5


def test_the_period_is_a_setting(publish, settings):
    settings.WEBHOOKS_RETENTION_DAYS = 90
    publish()

    with later(days=89):
        assert retention.prune_events() == 0
    with later(days=91):
        assert retention.prune_events() == 1


def test_with_nothing_due_a_run_is_a_few_queries(publish, django_assert_max_num_queries):
    publish()
    retention.prune_events()

    with django_assert_max_num_queries(5):
        retention.prune_events()


def test_pruning_knows_every_table_that_refers_to_what_it_deletes():
    referring = {
        (relation.related_model, model)
        for model in (Event, Delivery, Attempt)
        for relation in model._meta.get_fields(include_hidden=True)
        if relation.auto_created and relation.is_relation
    }

    assert referring == {
        (Delivery, Event),
        (EventBody, Event),
        (Miss, Event),
        (Lookup, Event),
        (Attempt, Delivery),
    }


def test_tidying_keeps_the_young_the_unsent_and_the_audit_log(endpoint, publish, dispatch):
    publish()
    dispatch()
    RejectedPublish.objects.create(task_id="a", position=0, replayed_at=timezone.now())
    Notice.objects.create(key="sent", sent_at=timezone.now())
    Notice.objects.create(key="unsent")
    models = (AttemptCount, RejectedPublish, Notice)
    entries = AuditEntry.objects.count()

    with later(days=29):
        housekeeping.tidy()
    assert [model.objects.count() for model in models] == [1, 1, 2]
    with later(days=31):
        housekeeping.tidy()

    assert [model.objects.count() for model in models] == [0, 0, 1]
    assert Notice.objects.get().key == "unsent"
    assert AuditEntry.objects.count() == entries > 0


@pytest.mark.parametrize(
    ("incoming_rate", "step_seconds", "rest"),
    [(0, 0.1, 0.025), (499, 0.1, 0.025), (1600, 0.1, 0.4), (1600, 2, 0.5), (16_000, 0.1, 0.025)],
)
def test_under_load_pruning_only_keeps_ahead_of_new_events(incoming_rate, step_seconds, rest):
    assert retention.rest_after(1000, step_seconds, incoming_rate) == pytest.approx(rest)
