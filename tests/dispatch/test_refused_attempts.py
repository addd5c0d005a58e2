"""The database refuses one attempt for its content. Everything else is recorded all the same."""

import random

import pytest
from django.db import connection

from testbed import Answer
from tests.steps import attempts, publish_many, statuses
from webhooks.deliveries import settling
from webhooks.models import Delivery, Tally

ODD = random.Random(1).randbytes(1000)


def refuse(table, condition):
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")
            cursor.execute(f"ALTER TABLE {table} ADD CHECK (NOT ({condition.format(row='')}))")
            return
        for change in ("INSERT", "UPDATE"):
            cursor.execute(
                f"CREATE TRIGGER refuse_{table}_{change} BEFORE {change} ON {table} "
                f"WHEN {condition.format(row='NEW.')} BEGIN SELECT RAISE(ABORT, 'refused'); END"
            )


@pytest.fixture(autouse=True)
def _refuse_a_long_first_success(db):
    refuse("webhooks_delivery", "length({row}first_success) > 900")


@pytest.fixture
def send_one_odd(merchant, endpoint, receiver, dispatch):
    def send(answer):
        ids = publish_many(merchant, 30)
        receiver.answer(lambda request: answer if request.event_id == str(ids[7]) else 200)
        dispatch()
        assert len(receiver.requests) == 30
        assert Tally.objects.get(metric=Tally.Metric.REDUCED_ATTEMPTS).count == 1
        return Delivery.objects.get(event=ids[7])

    return send


@pytest.mark.parametrize(("status", "outcome"), [(200, "DELIVERED"), (410, "DEAD")])
def test_the_refused_attempt_is_stored_without_its_text(send_one_odd, status, outcome):
    refuse("webhooks_attempt", "length({row}response_body) > 900")

    odd = send_one_odd(Answer(status, body=ODD))

    attempt = odd.attempts.get()
    assert (odd.status, attempt.status_code) == (outcome, status)
    assert (attempt.error, attempt.response_excerpt) == (settling.NOT_STORED, "")
    assert sum(not a.error and bool(a.request_headers) for a in attempts()) == 29


def test_the_outcome_is_recorded_even_if_no_attempt_can_be(send_one_odd):
    refuse("webhooks_attempt", "{row}status_code = 299")

    odd = send_one_odd(Answer(299, body=ODD))

    assert statuses() == {"DELIVERED": 30}
    assert not odd.attempts.exists()
