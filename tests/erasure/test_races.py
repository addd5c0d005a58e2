"""An erasure at the same time as something that adds to its event."""

from functools import partial

import pytest

from tests import dump, races
from tests.api.calls import event
from tests.captures import V1, V2, put
from tests.steps import OWNER, STAFF
from webhooks import publishing
from webhooks.contract.refusals import Conflict
from webhooks.history import dead_letters, replay
from webhooks.models import Delivery, Event
from webhooks.publishing import task_intake
from webhooks.support import event_erasure

pytestmark = [pytest.mark.postgresql, races.committing]

MARK = "private-mark"
VERSIONS = {n: data | {"payment_id": MARK} for n, data in {1: V1, 2: V2, 3: V2}.items()}


def payment(*versions, **fields):
    given = {version: VERSIONS[version] for version in versions}
    return event(data=None, versions=given, idempotency_key="k", **fields)


@pytest.fixture
def stored(make_endpoint):
    """An event in versions 2 and 3. One endpoint has missed it, and one has a dead letter in 3."""
    make_endpoint()
    put(2, live=True)
    put(3, live=True)
    make_endpoint()
    publishing.publish_event(payment(2, 3))
    Delivery.objects.update(status="DEAD", due_at=None)
    return Event.objects.get()


ADDITIONS = {
    "redelivery": lambda stored: replay.redeliver(OWNER, stored),
    "recovery": lambda stored: replay.recover(
        OWNER, Delivery.objects.get().endpoint, stored.accepted_at
    ),
    "dead letter": lambda stored: dead_letters.replay_one(STAFF, Delivery.objects.get()),
    "late version": lambda stored: publishing.publish_event(payment(1, 2)),
    "rejected copy": lambda stored: task_intake.accept_one("task", (), payment(2, subject=MARK)),
}


@pytest.mark.parametrize("add", ADDITIONS.values(), ids=ADDITIONS)
def test_an_erasure_waits_for_it_and_erases_that_too(stored, add):
    with races.uncommitted(partial(add, stored)):
        erasure = races.elsewhere(partial(event_erasure.erase, STAFF, stored))
        races.wait_for_a_blocked_connection()
    erasure.result(30)

    assert (Delivery.objects.queued().count(), dump.holding(MARK)) == (0, set())


@pytest.mark.parametrize("add", ADDITIONS.values(), ids=ADDITIONS)
def test_it_waits_for_an_erasure_and_adds_nothing(stored, add):
    with races.uncommitted(partial(event_erasure.erase, STAFF, stored)):
        addition = races.elsewhere(partial(add, stored))
        races.wait_for_a_blocked_connection()

    refusal = addition.exception(30)
    assert refusal is None or (isinstance(refusal, Conflict) and "erased" in str(refusal))
    assert (Delivery.objects.count(), dump.holding(MARK)) == (1, set())
