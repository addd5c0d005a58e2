"""The database refuses one attempt for its content. Everything else is recorded all the same."""

import pytest
from django.db import connection

from testbed import Answer
from tests.steps import publish_many, statuses
from webhooks.dispatch import recording
from webhooks.models import Attempt, Delivery, Tally


def refuse_attempts(condition):
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")
            cursor.execute(
                f"ALTER TABLE webhooks_attempt ADD CHECK (NOT ({condition.format(row='')}))"
            )
        else:
            cursor.execute(
                "CREATE TRIGGER refuse BEFORE INSERT ON webhooks_attempt "
                f"WHEN {condition.format(row='NEW.')} BEGIN SELECT RAISE(ABORT, 'refused'); END"
            )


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
    refuse_attempts("length({row}response_body) = 3")

    odd = send_one_odd(Answer(status, body=b"odd"))

    attempt = odd.attempts.get()
    assert (odd.status, attempt.status_code) == (outcome, status)
    assert (attempt.error, attempt.response_excerpt) == (recording.NOT_STORED, "")
    assert Attempt.objects.filter(error=None).exclude(request_headers="").count() == 29


def test_the_outcome_is_recorded_even_if_no_attempt_can_be(send_one_odd):
    refuse_attempts("{row}status_code = 299")

    odd = send_one_odd(Answer(299))

    assert statuses() == {"DELIVERED": 30}
    assert not odd.attempts.exists()
