"""The scheduler's choice and the limits, with no database and a clock that is only a number."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import count
from math import inf

import pytest
from hypothesis import given
from hypothesis import strategies as st

from webhooks.contract.outcomes import Outcome
from webhooks.deliveries.heads import Queued
from webhooks.dispatch.flow_control import FIRST_CAP, Flow, Limits
from webhooks.dispatch.scheduler import Scheduler
from webhooks.dispatch.slots import PER_HOST, SLOTS, Charge, Usage
from webhooks.transport.exchange import Exchange

NOW = 1_800_000_000.0
LONG_AGO = datetime(2026, 1, 1, tzinfo=UTC)
NEW, RETRY, BACKLOG = range(3)

_numbers = count()


def flow(merchant="acme", *, host=None, rate_limit=10**6, paused=False, **state):
    id = str(next(_numbers))
    url = f"https://{host or 'shop' + id}.example/hook"
    limits = Limits(id, merchant, url, True, 1, rate_limit, False, 0, paused, None, False)
    return Flow(limits, **{"cap": 1000, "answered": True} | state)


def many(number, **options):
    return [flow(f"merchant-{index}", **options) for index in range(number)]


def marked(flows, priority=BACKLOG, due_at=LONG_AGO, scheduler=None):
    scheduler = scheduler or Scheduler()
    for each in flows:
        scheduler.mark(each, Queued("id", each.limits.id, priority, due_at, None, None), NOW)
    return scheduler


def choose(flows, most=10**6, usage=None, now=NOW):
    return marked(flows).choose(usage or Usage(), now, most)


def summed(chosen, key):
    sums = Counter()
    for each, number in chosen.items():
        sums[key(each)] += number
    return sums


def by_merchant(chosen):
    return summed(chosen, lambda each: each.limits.merchant_id)


def ended(outcome=Outcome.DELIVERED, status=200):
    return Exchange(outcome, "", LONG_AGO, LONG_AGO + timedelta(seconds=0.01), status)


def fill(usage, flows, *, fresh):
    for each in flows:
        while usage.allows(charge := Charge.of(each, fresh=fresh)):
            usage.add(charge)
    return usage


def test_a_merchant_gains_nothing_by_having_more_endpoints():
    chosen = choose([*(flow("wide") for _ in range(20)), flow("narrow")], 200)

    assert by_merchant(chosen) == {"wide": 100, "narrow": 100}
    assert sorted(chosen.values()) == [5] * 20 + [100]


def test_those_that_got_nothing_are_first_the_next_time():
    scheduler = marked(flows := many(30))

    turns = [list(scheduler.choose(Usage(), NOW, 10)) for _ in range(4)]

    assert turns == [flows[:10], flows[10:20], flows[20:], flows[:10]]


def test_work_waits_for_its_time():
    due_at = datetime.fromtimestamp(NOW + 60, UTC)
    scheduler = marked([one := flow(cap=3)], RETRY, due_at)

    assert (scheduler.next_due(NOW), scheduler.choose(Usage(), NOW + 59, 9)) == (NOW + 60, {})
    assert scheduler.choose(Usage(), NOW + 60, 9) == {one: 3}


def test_a_full_endpoint_waits_for_an_answer_and_not_for_a_time():
    scheduler = marked([full := flow(cap=2, open=2)])
    assert scheduler.next_due(NOW) == inf

    full.finish(ended())
    scheduler.review(full, NOW)

    assert scheduler.choose(Usage(), NOW, 9) == {full: 1}


def test_twenty_endpoints_of_one_merchant_take_an_eighth_of_the_slots():
    assert choose([flow() for _ in range(20)]).total() == SLOTS // 8


def test_slow_endpoints_leave_half_of_the_slots():
    assert fill(Usage(), many(100, slow=True), fresh=True).taken == SLOTS // 2


def test_backlogs_leave_a_quarter_of_the_slots_to_fresh_work():
    usage = fill(Usage(), many(100), fresh=False)
    assert usage.taken == SLOTS * 3 // 4

    assert fill(usage, many(100), fresh=True).taken == SLOTS


def test_catching_up_is_bounded_for_each_host_and_shared_among_its_merchants():
    shared = [flow("wide", host="mall") for _ in range(10)] + many(3, host="mall")

    chosen = by_merchant(choose([*shared, flow("elsewhere")]))

    assert chosen.pop("elsewhere") == PER_HOST // 2
    assert set(chosen.values()) == {PER_HOST // 5}


def test_one_of_many_dispatchers_gets_the_whole_bound_of_a_host_that_it_has_to_itself():
    alone, shared, untold = (flow(name, host=name) for name in ("alone", "shared", "untold"))
    usage = Usage({alone.host: 1, shared.host: 1 / 5}, usual_share=1 / 25)

    assert by_merchant(choose([alone, shared, untold], usage=usage)) == {
        "alone": 250,
        "shared": 50,
        "untold": 10,
    }


def test_a_host_has_room_again_at_an_answer_and_the_slots_once_that_is_recorded():
    usage = fill(Usage(), [behind := flow()], fresh=False)
    charge = Charge.of(behind, fresh=False)

    usage.note_answered(charge)
    assert (usage.allows(charge), usage.taken) == (True, PER_HOST // 2)

    usage.note_recorded(charge)
    assert usage.taken == PER_HOST // 2 - 1


def test_fresh_work_never_waits_for_a_hosts_bound():
    usage, late = fill(Usage(), many(20, host="mall"), fresh=False), flow(host="mall")

    assert not usage.allows(Charge.of(late, fresh=False))
    assert usage.allows(Charge.of(late, fresh=True))


def test_a_backlog_leaves_room_for_fresh_work_in_the_cap_and_in_the_rate():
    full, limited = flow(cap=FIRST_CAP, open=FIRST_CAP), flow(rate_limit=100)
    for _ in range(choose([limited]).total()):
        limited.start(NOW, fresh=False)

    assert choose([full, limited], now=NOW - 0.001).total() == 0
    assert full.room(NOW, fresh=True) == 1
    assert limited.room(NOW, fresh=True) >= 4


def test_a_flood_of_fresh_work_leaves_the_backlog_a_part_of_the_rate():
    scheduler, sent = marked([limited := flow(rate_limit=50)]), Counter()
    for now in (NOW + tick / 1000 for tick in range(10_000)):
        for fresh in (False, True):
            room = limited.room(now, fresh=True) if fresh else scheduler.choose(Usage(), now, 1)
            if room:
                fresh or limited.next_priority(now)
                limited.start(now, fresh=fresh)
                limited.finish(ended())
                scheduler.review(limited, now)
                sent[fresh] += 1

    assert 495 <= sent.total() <= 506
    assert sent[True] > 2 * sent[False] > 200


def test_the_most_urgent_queue_goes_first_and_the_oldest_gets_every_fourth_turn():
    scheduler = marked([one := flow()], BACKLOG)
    marked([one], NEW, LONG_AGO + timedelta(days=1), scheduler)

    assert [one.next_priority(NOW) for _ in range(8)] == [NEW, NEW, NEW, BACKLOG] * 2


def test_a_paused_endpoint_gets_one_request_every_ten_seconds():
    paused = flow(paused=True)
    assert choose([paused]).total() == 1

    paused.start(NOW, fresh=False)

    assert [choose([paused], now=NOW + wait).total() for wait in (9.9, 10)] == [0, 1]


@pytest.mark.parametrize("rate", [1, 7, 50, 2000])
def test_a_backlog_goes_out_at_the_rate_limit(rate):
    scheduler, sent = marked([limited := flow(rate_limit=rate)]), 0
    for now in (NOW + tick / 40 for tick in range(800)):
        for _ in range(scheduler.choose(Usage(), now, 256).total()):
            limited.start(now, fresh=False)
            sent += 1
        for _ in range(limited.open):
            limited.finish(ended())
        scheduler.review(limited, now)

    assert 20 * rate - 1 <= sent <= 20.1 * rate + 1


def test_the_cap_doubles_until_it_allows_the_rate_and_halves_on_trouble():
    one, caps = flow(cap=FIRST_CAP, rate_limit=500), []
    for _ in range(9):
        for _ in range(room := one.cap):
            one.start(NOW, fresh=True)
        for _ in range(room):
            one.finish(ended())
        caps.append(one.cap)
    for trouble in (ended(Outcome.TIMEOUT, None), ended(Outcome.CLIENT_ERROR, 429)):
        one.start(NOW, fresh=True)
        one.finish(trouble)
        caps.append(one.cap)

    assert caps == [8, 16, 32, 64, 128, 256, 512, 1000, 1000, 500, 250]


def test_the_cap_still_doubles_when_room_is_taken_up_a_little_late():
    one = flow(cap=64)
    for _ in range(64):
        one.start(NOW, fresh=False)

    for answers in range(64):
        one.finish(ended())
        if answers % 8 == 0:
            one.start(NOW, fresh=True)

    assert one.cap == 128


def test_the_cap_comes_down_after_a_burst_so_that_a_hang_opens_few_connections():
    one = flow(cap=800, rate_limit=10_000)
    for _ in range(800):
        one.start(NOW, fresh=True)
    for _ in range(600):
        one.finish(ended())

    for _ in range(5000):
        one.finish(ended())
        one.start(NOW, fresh=True)

    assert (one.open, one.cap) == (200, 400)


def test_the_cap_does_not_grow_unused():
    one = flow(cap=FIRST_CAP)
    for _ in range(10):
        one.start(NOW, fresh=True)
        one.finish(ended())

    assert one.cap == FIRST_CAP


FLOWS = st.lists(
    st.builds(
        flow,
        st.sampled_from("abcdef"),
        host=st.sampled_from(["mall", "mall", None]),
        cap=st.sampled_from([2, 30, 300, 1000]),
    ),
    max_size=8,
)


@given(flows=FLOWS, most=st.sampled_from([0, 1, 100, 5000]))
def test_any_choice_keeps_the_limits(flows, most):
    usage = Usage()

    chosen = choose(flows, most, usage)

    assert usage == Usage()
    assert chosen.total() <= most
    assert bool(chosen) == bool(most and flows)
    assert all(number <= each.cap for each, number in chosen.items())
    assert max(by_merchant(chosen).values(), default=0) <= SLOTS // 8
    assert max(summed(chosen, lambda each: each.host).values(), default=0) <= PER_HOST
    at_hosts = summed(chosen, lambda each: (each.host, each.limits.merchant_id))
    assert max(at_hosts.values(), default=0) <= PER_HOST // 2
