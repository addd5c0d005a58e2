"""Publishing with the key or the id of an erased event, and which rejected publishes go with it."""

from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone

from tests import dump
from tests.api.calls import answer, event, refusal
from tests.steps import PAYMENT, STAFF
from webhooks import publishing
from webhooks.models import Delivery, Event, EventKey, RejectedPublish
from webhooks.publishing import rejected_erasure, task_intake
from webhooks.support import event_erasure, jobs, leaving

CORRECTED = PAYMENT | {"metadata": {"name": "private-mark"}}
NAMES = [{"idempotency_key": "k"}, {"idempotency_key": "k", "test": True}, {"id": str(uuid4())}]


def erased(**fields):
    stored = Event.objects.get(id=publishing.publish_event(event(**fields)).id)
    event_erasure.erase(STAFF, stored)
    return stored


@pytest.mark.parametrize("name", NAMES)
def test_over_http_it_is_a_conflict_that_says_why(platform, endpoint, name):
    first, again, field = erased(**name), event(data=CORRECTED, **name), next(iter(name))

    detail = refusal(platform.post("/events", **again), 409, field)
    refusal(platform.post("/events/batch", events=[event(), again]), 409, f"events[1].{field}")

    assert f"{first.id}, whose payload has been erased" in detail
    assert (Event.objects.count(), Delivery.objects.queued().count()) == (1, 0)
    assert answer(platform.post("/events", **event(idempotency_key="new")), 202)["deliveries"] == 1


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("also_wrong", [{}, {"subjet": "private-mark"}])
def test_from_a_queue_it_is_rejected_once_and_kept_without_its_payload(merchant, name, also_wrong):
    first = erased(**name)

    for _ in range(2):
        task_intake.accept_one("task", (), event(data=CORRECTED, **name, **also_wrong))

    rejected = RejectedPublish.objects.waiting().get()
    assert (rejected.merchant, rejected.type) == ("acme", "payment.captured")
    assert f"event {first.id}, which has been erased" in rejected.reason
    assert (rejected.payload, rejected.has_event) == ("", False)
    assert dump.holding("private-mark") == set()


def test_a_copy_under_another_key_is_erased_and_stays_so_when_it_is_delivered_again(merchant):
    def send_misspelt():
        task_intake.accept_one("task", (), event(data=CORRECTED, subjet="order"))

    send_misspelt()
    erased(data=CORRECTED)
    send_misspelt()

    assert RejectedPublish.objects.get().payload == ""


def test_other_events_rejected_publishes_are_left_whole(merchant, make_merchant):
    make_merchant("other")
    others = [
        event(type="payment.refunded", idempotency_key="k"),
        event(merchant="other", idempotency_key="k", wrong=1),
        event(idempotency_key="k", test=True, wrong=1),
        event(data=PAYMENT | {"amount": "wrong"}),
    ]
    task_intake.accept_batch("before", [others], {})

    erased(idempotency_key="k")
    task_intake.accept_batch("after", [others], {})

    assert RejectedPublish.objects.filter(has_event=True).exclude(payload="").count() == 8


def test_only_the_deleted_merchants_rejected_publishes_go(make_merchant, monkeypatch):
    monkeypatch.setattr(rejected_erasure, "STEP", 2)
    for id in ("42", "é", "other"):
        make_merchant(id)
    data = {"amount": 42, "metadata": {"referring_merchant": "42"}}
    others = [{"merchant": "not-yet", "data": data}, {"merchant_id": "other", "data": data}]
    others += [{"shop": "other", "idempotency_key": 42, "data": {"amount": 42}}]
    theirs = [{"merchantId": 42}, {"merchant": {"id": "42"}}, {"merchant": "\ufeff42"}]
    theirs += [{"shop": "é", "data": float("nan")}]
    task_intake.accept_batch("task", [others + theirs], {})

    for id in ("42", "é"):
        leaving.delete(STAFF, id)
    jobs.run()

    kept = RejectedPublish.objects.exclude(payload="").values_list("position", flat=True)
    assert sorted(kept) == [0, 1, 2]


def test_the_key_of_an_event_that_was_sent_late_outlasts_its_receivers_memory(merchant, settings):
    publishing.publish_event(event(idempotency_key="k"))
    today, retention = timezone.now().date(), timedelta(settings.WEBHOOKS_RETENTION_DAYS)
    EventKey.objects.update(used_on=today - 2 * retention)

    event_erasure.erase(STAFF, Event.objects.get())

    assert EventKey.objects.get().used_on == today - retention
