import json
from contextlib import suppress

import pytest
from django.db import transaction

from tests import races
from tests.steps import OWNER, PAYMENT, event_for, statuses
from webhooks import endpoints, publishing
from webhooks.contract.refusals import Conflict, Invalid
from webhooks.models import Delivery, Event

pytestmark = pytest.mark.django_db


def test_an_event_goes_to_its_merchants_endpoints_that_want_it(
    merchant, make_endpoint, receiver, make_merchant
):
    wanted = [make_endpoint(events=[each]) for each in ("*", "payment.*", "payment.captured")]
    make_endpoint(events=["payment.failed"])
    endpoints.delete(OWNER, make_endpoint())
    outsider = make_merchant("outsider")
    endpoints.register(OWNER, outsider.id, url=receiver.url())

    receipt = publishing.publish(merchant.id, "payment.captured", PAYMENT)

    assert (receipt.id.version, receipt.deliveries, receipt.repeat) == (4, 3, False)
    assert {delivery.endpoint for delivery in Delivery.objects.all()} == set(wanted)


def test_an_event_is_kept_for_a_merchant_with_no_endpoint(merchant):
    data = PAYMENT | {"order_id": "o-7"}

    receipt = publishing.publish_event(
        event_for(merchant, data=data, subject="s", time="2026-04-17 14:00+02:00")
    )

    event = Event.objects.get(payment_id="pay_1", order_id="o-7", subject="s")
    assert (receipt.id, receipt.deliveries) == (event.id, 0)
    assert json.loads(bytes(event.body))["time"] == "2026-04-17T12:00:00.000Z"


def test_numbers_order_and_awkward_text_arrive_as_published_on_every_attempt(
    merchant, endpoint, receiver, dispatch, clock
):
    data = (
        '{"z":1,"payment_id":"p","amount":7615917337495251231,"currency":"EUR",'
        '"fee":10.10,"huge":1e400,"a":"💳 \\u0000 %s %(x)s \\\\ \'"}'
    )
    receiver.answer(500, 200)
    publishing.publish(merchant.id, "payment.captured", "\ufeff" + data)

    dispatch()
    clock.shift(15)
    dispatch()

    first, second = receiver.requests
    assert first.body == second.body
    assert first.body.endswith(f'"data":{data}}}'.encode())


def test_a_batch_is_answered_and_stored_in_its_own_order(merchant, endpoint):
    keys = [f"key-{number}" for number in range(500, 0, -1)]

    receipts = publishing.publish_each([event_for(merchant, idempotency_key=k) for k in keys])

    stored = Event.objects.order_by("accepted_at").values_list("id", "idempotency_key")
    assert list(stored) == [(r.id, key) for r, key in zip(receipts, keys, strict=True)]
    queued = Delivery.objects.order_by("id").values_list("event_id", flat=True)
    assert list(queued) == [receipt.id for receipt in receipts]


@races.committing
def test_nothing_is_sent_after_a_rollback(endpoint, receiver, publish, dispatch):
    with suppress(ZeroDivisionError), transaction.atomic():
        publish()
        raise ZeroDivisionError

    dispatch()

    assert not Event.objects.exists()
    assert receiver.requests == []


@pytest.mark.postgresql
@races.committing
def test_an_event_is_sent_only_after_its_slow_commit(endpoint, receiver, publish, dispatch, clock):
    with races.uncommitted(publish) as slow:
        clock.shift(600)
        quick = publish()
        dispatch()
        assert [request.event_id for request in receiver.requests] == [str(quick.id)]

    dispatch()

    assert [request.event_id for request in receiver.requests] == [str(quick.id), str(slow.id)]


@races.committing
def test_a_refusal_leaves_the_callers_transaction_usable(merchant, endpoint):
    with transaction.atomic():
        publishing.publish_event(event_for(merchant, idempotency_key="k"))
        with pytest.raises(Invalid):
            publishing.publish("nobody", "payment.captured", PAYMENT)
        with pytest.raises(Conflict):
            publishing.publish_event(event_for(merchant, idempotency_key="k", subject="other"))
        with pytest.raises(Invalid):
            publishing.publish_event("not an event")
        publishing.publish_event(event_for(merchant))

    assert statuses() == {"PENDING": 2}
