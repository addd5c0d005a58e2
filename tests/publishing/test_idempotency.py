from functools import partial

import pytest

from tests import races
from tests.steps import PAYMENT, event_for, statuses
from webhooks.contract.refusals import Conflict
from webhooks.models import Event
from webhooks.publishing import Receipt, publish_each, publish_event

pytestmark = pytest.mark.django_db


@pytest.fixture
def event(merchant, endpoint):
    return event_for(merchant, idempotency_key="capture-1")


def test_a_repeat_gets_the_first_answer_however_its_data_is_spelt(event, make_endpoint):
    first = publish_event(event)
    make_endpoint()

    respelt = '{ "currency":"\\u0045UR", "amount":1999, "payment_id":"pay_1" }'
    repeat = publish_event(event | {"data": respelt, "time": "2026-04-17"})

    assert repeat == Receipt(first.id, deliveries=1, repeat=True)
    assert statuses() == {"PENDING": 1}


@pytest.mark.parametrize("change", [{"data": PAYMENT | {"amount": 1}}, {"subject": "other"}])
def test_a_key_used_for_something_else_is_a_conflict_that_says_what_differs(event, change):
    first = publish_event(event)

    with pytest.raises(Conflict, match=f"event {first.id}, whose {next(iter(change))} differs"):
        publish_event(event | change)


def test_a_key_belongs_to_one_merchant_and_type(event, make_merchant):
    other = make_merchant("other")

    publish_each([event, event | {"type": "payment.failed"}, event | {"merchant": other.id}])

    assert Event.objects.count() == 3


def test_a_repeat_within_a_batch_gets_the_first_id(event):
    first, *repeats = publish_each([event] * 120)

    assert not first.repeat
    assert set(repeats) == {Receipt(first.id, deliveries=1, repeat=True)}
    assert statuses() == {"PENDING": 1}


def test_a_conflict_within_a_batch_is_refused(event):
    first, second = publish_each([event, event | {"subject": "other"}])

    assert (first.id, type(second), second.field) == (
        Event.objects.get().id,
        Conflict,
        "idempotency_key",
    )


@races.committing
def test_the_same_key_at_once_makes_one_event(event):
    receipts = races.at_once(*[partial(publish_event, event)] * 4)

    assert {receipt.id for receipt in receipts} == {Event.objects.get().id}
    assert sorted(receipt.repeat for receipt in receipts) == [False, True, True, True]
    assert statuses() == {"PENDING": 1}


@pytest.mark.postgresql
@races.committing
def test_a_repeat_waits_for_the_first_to_commit(event):
    with races.uncommitted(partial(publish_event, event)) as first:
        second = races.elsewhere(partial(publish_event, event))
        races.wait_for_a_blocked_connection()

    assert second.result(30) == Receipt(first.id, deliveries=1, repeat=True)


@races.committing
def test_batches_with_the_same_keys_in_opposite_order_do_not_deadlock(event):
    events = [event | {"idempotency_key": f"key-{number}"} for number in range(500)]

    one, other = races.at_once(partial(publish_each, events), partial(publish_each, events[::-1]))

    assert [receipt.id for receipt in one] == [receipt.id for receipt in reversed(other)]
    assert statuses() == {"PENDING": 500}
