"""Rate limits, caps on open requests, and who goes first."""

from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from queue import Queue
from uuid import uuid4

import pytest
from django.utils import timezone

from testbed import Answer
from webhooks.contract.message import Message
from webhooks.contract.outcomes import Outcome
from webhooks.dispatch import agenda, slots
from webhooks.dispatch.leeway import Leeway
from webhooks.dispatch.slots import Lane, Slots
from webhooks.endpoints.targets import target_of
from webhooks.models import Attempt, Delivery, EndpointState
from webhooks.transport.exchange import Exchange, Request
from webhooks.transport.sender import Sender


def age(deliveries):
    deliveries.update(
        due_at=timezone.now() - timedelta(minutes=5),
        created_at=timezone.now() - timedelta(minutes=5),
    )


def test_a_rate_limit_spaces_requests_and_uses_up_no_attempt(make_endpoint, publish, dispatch):
    make_endpoint(rate_limit=20)
    for _ in range(12):
        publish()
    began = timezone.now()

    dispatch()

    assert Delivery.objects.filter(status="DELIVERED", attempt_count=1).count() == 12
    # Two may go at once; each of the others waits its twentieth of a second.
    assert Attempt.objects.latest("started_at").started_at - began >= timedelta(seconds=0.45)


@pytest.mark.parametrize(
    ("reply", "pause"), [(Answer(429), 1), (Answer(503, {"Retry-After": "3600"}), 60)]
)
def test_a_request_to_slow_down_pauses_the_endpoint_for_a_minute_at_most(
    endpoint, receiver, publish, dispatch, time_machine, reply, pause
):
    time_machine.move_to(timezone.now(), tick=False)
    receiver.answer(reply, 200)
    first = publish()
    dispatch()
    second = publish()

    resumes = dispatch()

    assert len(receiver.requests) == 1
    assert (resumes - timezone.now()).total_seconds() == pytest.approx(pause, abs=0.01)
    time_machine.shift(pause + 0.1)
    dispatch()
    assert Delivery.objects.get(event=second.id).status == "DELIVERED"
    assert Delivery.objects.get(event=first.id).attempt_count == 1


def test_a_new_event_goes_ahead_of_its_own_endpoints_backlog(endpoint, receiver, publish, dispatch):
    for _ in range(60):
        publish()
    age(Delivery.objects.all())
    fresh = publish()

    dispatch()

    order = list(Attempt.objects.order_by("started_at").values_list("delivery__event", flat=True))
    assert len(order) == 61
    assert order.index(fresh.id) < slots.FIRST_CAP


def test_an_old_delivery_gets_a_turn_among_new_ones(endpoint, publish, dispatch):
    old = publish()
    age(Delivery.objects.all())
    for _ in range(150):
        publish()

    dispatch()

    order = list(Attempt.objects.order_by("started_at").values_list("delivery__event", flat=True))
    assert order.index(old.id) < 100


def test_a_slow_endpoint_starts_with_four_requests_and_delays_no_other(
    endpoint, receiver, make_merchant, make_endpoint, publish, dispatch
):
    other = make_merchant("other")
    make_endpoint(receiver.url("/other"), merchant=other)
    at_once = []

    def after_the_other_has_all_of_its_own(request):
        receiver.wait_for(20, "/other")
        at_once.append(len(receiver.received("/webhooks")))
        return 200

    receiver.answer(after_the_other_has_all_of_its_own, path="/webhooks")
    for _ in range(20):
        publish()
        publish(merchant=other)

    dispatch()

    assert at_once[0] <= 4
    assert Delivery.objects.filter(status="DELIVERED", attempt_count=1).count() == 40


def test_a_burst_stays_on_the_agenda_once_it_is_no_longer_new(
    endpoint, publish, time_machine, monkeypatch
):
    monkeypatch.setattr(agenda, "SWEEP_SECONDS", 3600)
    time_machine.move_to(timezone.now(), tick=False)
    for _ in range(10):
        publish()
    plan = agenda.Agenda()
    for _ in range(3):
        plan.refresh(timezone.now())
        time_machine.shift(2)
    publish()

    plan.refresh(timezone.now())

    [want] = plan.choose(timezone.now(), 100, 100, lambda id, wanted, backlog: wanted).values()
    assert want.fresh >= 10
    assert want.backlog


def test_a_success_ends_a_run_of_failures(endpoint, receiver, publish, dispatch):
    receiver.answer(500, 200)
    publish()
    dispatch()
    assert EndpointState.objects.get().failing_since is not None

    publish()
    dispatch()
    assert EndpointState.objects.get().failing_since is None


def ended(outcome, seconds=0.01, status=None):
    start = datetime.now(UTC)
    return Exchange(outcome, "", start, start + timedelta(seconds=seconds), status)


def fill(shared, lane, *, backlog=False, body=b""):
    holds = []
    while shared.room(lane, backlog=backlog):
        holds.append(shared.take(lane, body))
    return holds


def wide_lanes(shared, merchants, *, slow=False):
    lanes = [shared.lane(uuid4()) for _ in merchants]
    for lane, merchant in zip(lanes, merchants, strict=True):
        lane.merchant_id, lane.cap, lane.slow = merchant, slots.LARGEST_CAP, slow
    return lanes


def test_the_cap_doubles_while_it_is_the_limit_and_halves_on_trouble():
    shared, lane, caps = Slots(), Lane(), []
    for _ in range(8):
        for hold in fill(shared, lane):
            lane.adapt(ended(Outcome.DELIVERED))
            shared.release(hold)
        caps.append(lane.cap)
    for trouble in (ended(Outcome.TIMEOUT), ended(Outcome.CLIENT_ERROR, status=429)):
        lane.adapt(trouble)
        caps.append(lane.cap)

    assert caps == [8, 16, 32, 64, 128, 256, 256, 256, 128, 64]
    assert shared.taken == 0


def test_the_cap_does_not_grow_unused():
    shared, lane = Slots(), Lane()
    for _ in range(10):
        shared.release(shared.take(lane, b""))
        lane.adapt(ended(Outcome.DELIVERED))

    assert lane.cap == slots.FIRST_CAP


def test_twenty_endpoints_of_one_merchant_take_an_eighth_of_the_slots():
    shared = Slots()
    for lane in wide_lanes(shared, ["greedy"] * 20):
        fill(shared, lane)

    assert shared.taken == slots.SLOTS // 8


def test_slow_endpoints_leave_half_of_the_slots():
    shared = Slots()
    for lane in wide_lanes(shared, many_merchants(100), slow=True):
        fill(shared, lane)

    assert shared.taken == slots.SLOTS // 2
    assert shared.room(Lane("healthy"), backlog=False) == slots.FIRST_CAP


def test_backlogs_leave_a_quarter_of_the_slots_to_new_events():
    shared = Slots()
    for lane in wide_lanes(shared, many_merchants(100)):
        fill(shared, lane, backlog=True)

    assert shared.room(Lane("other"), backlog=True) == 0
    assert len(fill(shared, wide_lanes(shared, ["other"])[0])) == slots.LARGEST_CAP


def test_a_backlog_that_fills_the_cap_leaves_room_for_one_new_event():
    shared, lane = Slots(), Lane(answered=True)
    for _ in range(lane.cap):
        shared.take(lane, b"", fresh=False)
    lane.waiting_since -= 5

    assert (shared.room(lane, backlog=True), lane.silent) == (0, False)
    assert len(fill(shared, lane)) == 1


def test_large_bodies_take_more_slots():
    shared = Slots()
    [lane] = wide_lanes(shared, ["acme"])

    assert len(fill(shared, lane, body=bytes(255 * 1024))) == 32


def many_merchants(count):
    return [f"merchant-{number}" for number in range(count)]


def test_what_gives_way_starts_after_what_was_queued_behind_it(endpoint):
    target, finished = target_of(endpoint), Queue()
    requests = [
        Request(
            target,
            Message(str(uuid4()), "payment.captured", 1, b"{}"),
            lambda exchange, low_priority=low_priority: finished.put(
                (exchange.started_at, low_priority)
            ),
            low_priority=low_priority,
        )
        for low_priority in (True, True, False, False)
    ]

    with closing(Sender(8)) as sender:
        sender.send(requests)
        starts = sorted(finished.get(timeout=30) for _ in requests)

    assert [low_priority for _, low_priority in starts] == [False, False, True, True]


def test_what_gives_way_is_not_kept_out_by_a_long_queue(endpoint, closed_port):
    target = replace(target_of(endpoint), url=f"https://127.0.0.1:{closed_port()}/")
    message, finished = Message(str(uuid4()), "payment.captured", 1, b"{}"), Queue()
    requests = [
        Request(
            target,
            message,
            lambda exchange, low_priority=low_priority: finished.put(
                (exchange.started_at, low_priority)
            ),
            low_priority=low_priority,
        )
        for low_priority in [True] + [False] * 200
    ]

    with closing(Sender(256)) as sender:
        sender.send(requests)
        starts = sorted(finished.get(timeout=30) for _ in requests)

    assert 0 < [low_priority for _, low_priority in starts].index(True) < 200


def granted_in_a_round(leeway, lane, **round_):
    leeway.begin_round(**round_)
    return sum(leeway.grant(lane, 4) for _ in range(100))


def test_reconnects_and_backlogs_shrink_while_new_events_are_late_but_never_stop():
    leeway, broken = Leeway(), Lane()
    broken.adapt(ended(Outcome.TIMEOUT))

    granted = [granted_in_a_round(leeway, broken, busy=True, late=True) for _ in range(8)]

    assert granted == [11, 8, 5, 4, 4, 4, 4, 4]
    assert leeway.backlog == 16
    assert leeway.grant(Lane(), 200) == 200


def test_they_grow_back_once_new_events_are_on_time():
    leeway, broken = Leeway(), Lane()
    broken.adapt(ended(Outcome.TIMEOUT))
    for late in [True] * 10 + [False] * 110:
        granted = granted_in_a_round(leeway, broken, busy=True, late=late)

    assert (granted, leeway.backlog) == (128, 512)


def test_a_backlog_is_not_rationed_while_there_are_few_new_events():
    leeway = Leeway()
    leeway.begin_round(busy=False, late=True)

    assert leeway.backlog == 512


def test_an_endpoint_is_silent_from_a_second_without_an_answer_until_the_next_one():
    shared, lane = Slots(), Lane()
    first = shared.take(lane, b"")
    assert not lane.silent

    lane.waiting_since -= 1.1
    shared.take(lane, b"")
    assert lane.silent

    lane.adapt(ended(Outcome.DELIVERED, status=200))
    shared.release(first)
    assert not lane.silent
