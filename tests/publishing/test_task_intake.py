import json

import pytest

from tests.steps import PAYMENT, event_for, statuses
from webhooks.models import Event, RejectedPublish
from webhooks.publishing import task_intake

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize("key", [{}, {"idempotency_key": None}, {"idempotency_key": " "}])
def test_a_message_that_arrives_twice_is_one_event(merchant, key):
    for task_id in ("task-1", "task-1", "task-2"):
        task_intake.accept_one(task_id, (), event_for(merchant, **key))

    assert sorted(Event.objects.values_list("idempotency_key", flat=True)) == ["task-1", "task-2"]


def test_the_publishers_own_key_holds_across_tasks(merchant):
    for task_id in ("task-1", "task-2"):
        task_intake.accept_one(task_id, (), event_for(merchant, idempotency_key="own"))

    assert Event.objects.get().idempotency_key == "own"
    assert not RejectedPublish.objects.exists()


def test_data_sent_as_json_text_keeps_its_digits(merchant):
    data = '{"payment_id":"p","amount":1,"currency":"EUR","fee":10.10}'

    task_intake.accept_one("task", (), event_for(merchant, data=data))

    assert data.encode() in bytes(Event.objects.get().body)


def test_invalid_events_are_kept_once_and_cost_their_batch_nothing(merchant, endpoint):
    valid = event_for(merchant, idempotency_key="own")
    events = [
        valid,
        event_for(merchant, type="payment.unknown"),
        valid | {"subject": "differs"},
        valid | {"merchant": "nobody"},
        "not an event",
        event_for(merchant),
    ]

    for _ in range(2):
        task_intake.accept_batch("task", (), {"events": events})

    assert statuses() == {"PENDING": 2}
    kept = RejectedPublish.objects.order_by("position")
    assert [(row.position, row.reason.split()[0]) for row in kept] == [
        (1, "type:"),
        (2, "idempotency_key:"),
        (3, "merchant:"),
        (4, "An"),
    ]
    assert json.loads(kept[0].payload) == events[1] | {"idempotency_key": "task:1"}


@pytest.mark.parametrize(
    "change", [{"subject": "a\0b"}, {"a\0\ud83d": 1}, {"data": PAYMENT | {"a": "\ud83d"}}]
)
def test_text_that_a_database_refuses_is_kept_all_the_same(merchant, change):
    event = event_for(merchant, idempotency_key="own") | change

    task_intake.accept_one("task\0", (), event)

    assert json.loads(RejectedPublish.objects.get().payload) == event


def test_a_payload_too_deep_to_write_out_does_not_block_the_queue(merchant):
    data = {}
    for _ in range(20_000):
        data = {"a": data}

    task_intake.accept_batch("task", ([event_for(merchant, data=data), event_for(merchant)],), {})

    assert "more than 64 levels" in RejectedPublish.objects.get().reason
    assert Event.objects.count() == 1


@pytest.mark.parametrize(
    ("accept", "arguments", "keywords"),
    [
        (task_intake.accept_one, ["shop", "payment.captured"], {"data": PAYMENT}),
        (task_intake.accept_batch, [], {}),
        (task_intake.accept_batch, [], {"event": []}),
        (task_intake.accept_batch, [], {"events": {"a": 1}}),
    ],
)
def test_a_call_of_the_wrong_shape_is_kept_whole(accept, arguments, keywords):
    accept("task", arguments, keywords)

    kept = RejectedPublish.objects.get()
    assert json.loads(kept.payload) == {"args": arguments, "kwargs": keywords}
    assert " takes " in kept.reason


def test_a_batch_past_the_apis_limit_loses_nothing(merchant):
    task_intake.accept_batch("task", (), {"events": [event_for(merchant)] * 501})

    assert Event.objects.count() == 501
