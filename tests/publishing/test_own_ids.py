"""A publisher can give an event its own id."""

from functools import partial
from uuid import UUID

import pytest

from tests import races
from tests.steps import PAYMENT, event_for
from webhooks import publishing
from webhooks.contract.refusals import Conflict, Invalid
from webhooks.models import Event

ID = UUID("0c9f6a52-7d1e-1b38-a4c7-3e5b8d2f1a60")


@pytest.mark.parametrize("key", [None, "capture-1"])
@pytest.mark.parametrize("typed", [ID, f" {str(ID).upper()}\n", ID.hex])
def test_it_is_the_id_that_the_receiver_gets(endpoint, receiver, publish, dispatch, typed, key):
    assert publish(id=typed, idempotency_key=key).id == ID
    dispatch()

    assert receiver.requests[0].event_id == receiver.requests[0].json()["id"] == str(ID)


def test_a_repeat_by_its_id_or_its_key_is_the_same_event(publish):
    again = partial(publish, data=PAYMENT)
    again(id=ID, idempotency_key="one")

    repeats = [again(id=ID), again(id=ID, idempotency_key="two"), again(idempotency_key="one")]

    assert [(each.id, each.repeat) for each in repeats] == [(ID, True)] * 3
    assert Event.objects.count() == 1


@pytest.mark.parametrize(
    "change",
    [
        {"merchant": "other"},
        {"type": "payment.failed"},
        {"data": PAYMENT | {"amount": 1}},
        {"subject": "order-1"},
        {"test": True},
    ],
    ids=str,
)
def test_it_cannot_be_used_for_anything_else(merchant, make_merchant, change):
    make_merchant("other")
    first, second = event_for(merchant, id=ID), event_for(merchant, id=ID) | change

    accepted, in_the_batch = publishing.publish_each([first, second])
    [later] = publishing.publish_each([second])

    assert accepted.id == Event.objects.get().id == ID
    assert [(type(each), each.field) for each in (in_the_batch, later)] == [(Conflict, "id")] * 2


def test_an_id_that_we_gave_is_taken_too(publish):
    with pytest.raises(Conflict):
        publish(id=publish().id)


@pytest.mark.parametrize(("field", "value"), [("id", "evt_1"), ("id", 7), ("test", "false")])
def test_a_wrong_value_names_its_field(publish, field, value):
    with pytest.raises(Invalid) as raised:
        publish(**{field: value})

    assert raised.value.field == field


@races.committing
def test_the_same_id_at_once_is_one_event(merchant):
    event = event_for(merchant, id=ID)

    receipts = races.at_once(*[partial(publishing.publish_event, event)] * 4)

    assert sorted(receipt.repeat for receipt in receipts) == [False, True, True, True]
