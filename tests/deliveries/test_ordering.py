"""At an ordered endpoint, a payment's events arrive in the order in which they were published."""

import pytest

from tests.steps import OWNER, PAYMENT, event_for, statuses
from webhooks import endpoints, publishing
from webhooks.contract.refusals import Conflict
from webhooks.deliveries import holding
from webhooks.history import held_expiry, replay
from webhooks.models import Delivery, EndpointState, Notice
from webhooks.support import retrying

DAY = 86400


@pytest.fixture
def endpoint(make_endpoint, clock):
    return make_endpoint(ordered=True)


@pytest.fixture
def pay(endpoint, publish):
    def pay(payment="pay_1", type="payment.captured", **options):
        return str(publish(type, PAYMENT | {"payment_id": payment}, **options).id)

    return pay


def arrived(receiver):
    return [request.event_id for request in receiver.requests]


def refuse(receiver, *event_ids, status=500):
    receiver.answer(lambda request: status if request.event_id in event_ids else 200)


def test_a_late_retry_of_a_failure_cannot_follow_the_capture(pay, receiver, dispatch, clock):
    failed, captured, other = pay(type="payment.failed"), pay(), pay("pay_2")
    refuse(receiver, failed)
    dispatch()

    assert sorted(arrived(receiver)) == sorted([failed, other])
    waiting = Delivery.objects.get(event=captured)
    assert (waiting.attempt_count, waiting.next_attempt_at) == (0, None)
    assert waiting.waiting_for == Delivery.objects.get(event=failed).id
    with pytest.raises(Conflict, match="waits for an earlier event"):
        retrying.retry_now(OWNER, waiting)

    refuse(receiver)
    clock.shift(16)
    dispatch()

    assert arrived(receiver)[2:] == [failed, captured]
    assert Delivery.objects.get(event=captured).attempt_count == 1


def test_a_batch_arrives_in_its_own_order(merchant, endpoint, receiver, dispatch):
    events = [event_for(merchant, subject=f"order-{number % 3}") for number in range(30)]
    ids = [str(receipt.id) for receipt in publishing.publish_each(events)]

    dispatch()

    for first in range(3):
        assert [id for id in arrived(receiver) if id in ids[first::3]] == ids[first::3]


def test_the_subject_comes_before_the_payment(pay, receiver, dispatch):
    first = pay("pay_1", subject="order-1")
    pay("pay_2", subject="order-1")
    same_payment = pay("pay_1", subject="order-2")
    refuse(receiver, first)

    dispatch()

    assert sorted(arrived(receiver)) == sorted([first, same_payment])


def test_the_order_holds_when_the_publishers_clock_is_behind(pay, receiver, dispatch, clock):
    first = pay()
    clock.shift(-3)
    second = pay()
    dispatch()
    clock.shift(4)

    dispatch()

    assert arrived(receiver) == [first, second]


def test_the_next_goes_once_the_one_before_is_dead(pay, receiver, dispatch):
    first, second = pay(), pay()
    refuse(receiver, first, status=410)

    dispatch()

    assert arrived(receiver) == [first, second]
    assert statuses() == {"DEAD": 1, "DELIVERED": 1}


def test_the_order_holds_through_a_hold(endpoint, pay, receiver, dispatch):
    ids = [pay(), pay()]
    refuse(receiver, ids[0])
    dispatch()
    endpoints.update(OWNER, endpoint, enabled=False)
    ids += [pay() for _ in range(6)]
    refuse(receiver)

    endpoints.update(OWNER, endpoint, enabled=True)
    dispatch()

    assert arrived(receiver)[1:] == ids


def test_events_behind_a_failing_one_count_toward_the_pause(
    pay, receiver, dispatch, clock, settings
):
    settings.WEBHOOKS_SUSPEND_AFTER_EVENTS = 5
    ids = [pay() for _ in range(4)]
    refuse(receiver, ids[0])
    dispatch()
    assert not EndpointState.objects.paused()

    ids.append(pay())
    dispatch()
    assert EndpointState.objects.paused()

    clock.shift(13)
    dispatch()
    assert arrived(receiver) == [ids[0]] * 2, "a probe takes only the first in line"
    refuse(receiver)
    clock.shift(13)
    dispatch()
    assert arrived(receiver)[2:] == ids


def test_a_replay_is_outside_the_order(merchant, pay, receiver, dispatch):
    first, second = pay(), pay()
    refuse(receiver, first)
    dispatch()

    replay.redeliver(OWNER, merchant.events.get(id=second))
    dispatch()

    assert arrived(receiver) == [first, second]
    assert statuses() == {"PENDING": 2, "DELIVERED": 1}


def test_switching_it_off_lets_the_waiting_ones_go(endpoint, pay, receiver, dispatch):
    first, second = pay(), pay()
    refuse(receiver, first)
    dispatch()

    endpoints.update(OWNER, endpoint, ordered=False)
    holding.reconcile()
    dispatch()

    assert arrived(receiver) == [first, second]


def test_waiting_events_age_out_after_a_warning(pay, receiver, dispatch, clock):
    first, second = pay(), pay()
    refuse(receiver, first)
    dispatch()

    clock.shift(28 * DAY)
    held_expiry.warn()
    clock.shift(3 * DAY)
    held_expiry.expire(lambda: False)

    assert Notice.objects.filter(key__startswith=held_expiry.WARNING).count() == 1
    assert Delivery.objects.get(event=second).reason == "held_too_long"
    assert Delivery.objects.get(event=first).status == "PENDING"
