"""The scheduler's choice, with no database and a clock that is only a number."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from webhooks.contract.outcomes import Outcome
from webhooks.dispatch import scheduler, slots
from webhooks.dispatch.flow_control import FIRST_CAP, LARGEST_CAP, Flow, Limits
from webhooks.dispatch.scheduler import Line, Waiting
from webhooks.dispatch.slots import Charge, Usage
from webhooks.transport.exchange import Exchange

NOW = 1_800_000_000.0
LONG_AGO = datetime(2026, 1, 1, tzinfo=UTC)

_numbers = count()


def flow(merchant="acme", *, host=None, rate_limit=10**6, paused=False, **state):
    id = str(next(_numbers))
    url = f"https://{host or 'shop' + id}.example/hook"
    limits = Limits(id, merchant, url, True, 1, rate_limit, False, 0, paused, None, False)
    return Flow(limits, **{"cap": LARGEST_CAP, "answered": True} | state)


def many(number, **options):
    return [flow(f"merchant-{index}", **options) for index in range(number)]


def choose(budget=10**6, usage=None, now=NOW, *, oldest_first=False, **flows):
    """`choose(new=[…], backlog=[…])` counts what is planned, by flow and line."""
    lines = {line: {} for line in Line}
    by_id = {}
    for name, waiting in flows.items():
        for each in waiting:
            by_id[each.limits.id] = each
            merchant = lines[Line[name.upper()]].setdefault(each.limits.merchant_id, {})
            merchant[each.limits.id] = Waiting(each, LONG_AGO)
    silent = [each for each in by_id.values() if each.silent]
    plan, _ = scheduler.choose(
        lines, silent, usage or Usage(), now, budget, oldest_first=oldest_first
    )
    return Counter({(by_id[id], line): number for (id, line), number in plan.items()})


def summed(plan, key):
    sums = Counter()
    for (each, line), number in plan.items():
        sums[key(each, line)] += number
    return sums


def by_merchant(plan):
    return summed(plan, lambda each, _: each.limits.merchant_id)


def by_line(plan):
    return summed(plan, lambda _, line: line.name)


def ended(outcome, status=None):
    return Exchange(outcome, "", LONG_AGO, LONG_AGO + timedelta(seconds=0.01), status)


def test_the_lines_share_a_busy_round_by_their_weights():
    plan = choose(320, new=many(9), retry=many(9), backlog=many(9), overdue=many(9))

    assert by_line(plan) == {"NEW": 240, "RETRY": 40, "BACKLOG": 20, "OVERDUE": 20}


def test_a_backlog_gets_the_whole_round_when_nothing_else_waits():
    assert by_line(choose(320, backlog=many(9))) == {"BACKLOG": 320}


def test_a_merchant_gains_nothing_by_having_more_endpoints():
    plan = choose(200, new=[*(flow("wide") for _ in range(20)), flow("narrow")])

    assert by_merchant(plan) == {"wide": 100, "narrow": 100}
    assert sorted(plan.values()) == [5] * 20 + [100]


def test_turns_are_charged_in_slots_so_that_bytes_count():
    plan = choose(170, new=[flow("large", slots_each=16), flow("small")])

    assert by_merchant(plan) == {"large": 10, "small": 160}


def test_the_merchant_with_fewer_requests_open_goes_first():
    usage = Usage()
    usage.add(Charge("busy", "busy.example:443", 100, new=True, slow=False))

    plan = choose(110, usage, new=[flow("busy"), flow("idle")])

    assert by_merchant(plan) == {"busy": 5, "idle": 105}


def test_twenty_endpoints_of_one_merchant_take_an_eighth_of_the_slots():
    assert choose(new=[flow() for _ in range(20)]).total() == slots.SLOTS // 8


def test_slow_endpoints_leave_half_of_the_slots():
    assert choose(new=many(100, slow=True)).total() == slots.SLOTS // 2


def test_backlogs_leave_a_quarter_of_the_slots_to_new_events():
    assert choose(backlog=many(100)).total() == slots.SLOTS * 3 // 4


def test_a_request_that_needs_a_handshake_takes_more_of_a_round():
    assert choose(400, new=many(200, answered=False)).total() == 50


def unanswered(each, outcome=Outcome.TIMEOUT):
    each.start(NOW, new=True)
    each.finish(ended(outcome), new=True)
    return each


@pytest.mark.parametrize("outcome", [Outcome.TIMEOUT, Outcome.CONNECTION])
def test_endpoints_that_do_not_answer_get_little_of_a_busy_round(outcome):
    silent = [unanswered(flow(f"silent-{number}"), outcome) for number in range(500)]

    plan = choose(512, new=[*silent, *many(1000)], retry=silent, overdue=silent)

    assert summed(plan, lambda each, _: each in silent) == {False: 440, True: 9}


def test_an_endpoint_that_has_yet_to_answer_its_first_request_counts_as_silent():
    opening = flow("opening", answered=False)
    opening.start(NOW, new=True)

    assert by_merchant(choose(24, new=[opening, flow("healthy")])) == {"healthy": 24}


def test_endpoints_that_do_not_answer_get_whatever_the_others_leave():
    silent = [unanswered(each) for each in many(100)]

    plan = choose(404, new=[flow("healthy", cap=4)], retry=silent)

    assert by_line(plan) == {"NEW": 4, "RETRY": 50}


@pytest.mark.parametrize("untried", ["new", "overdue"])
@pytest.mark.parametrize("oldest_first", [False, True])
def test_a_silent_endpoints_retries_wait_only_for_its_own_untried_events(untried, oldest_first):
    busy, quiet = (unanswered(flow(cap=2)) for _ in range(2))

    plan = choose(retry=[busy, quiet], oldest_first=oldest_first, **{untried: [busy]})

    assert plan == {(busy, Line[untried.upper()]): 2, (quiet, Line.RETRY): 2}


def test_one_answer_gives_an_endpoint_its_usual_turns_back():
    recovered = unanswered(flow("recovered"))
    recovered.start(NOW, new=True)
    recovered.finish(ended(Outcome.DELIVERED, 200), new=True)

    plan = choose(100, new=[recovered, flow("healthy")])

    assert by_merchant(plan) == {"recovered": 50, "healthy": 50}


def test_catching_up_is_bounded_for_each_host_and_shared_among_its_merchants():
    shared = [flow("wide", host="mall") for _ in range(10)] + many(3, host="mall")

    plan = by_merchant(choose(backlog=[*shared, flow("elsewhere")]))

    assert plan.pop("elsewhere") > plan["wide"]
    assert set(plan.values()) == {slots.PER_HOST // 5}


def test_new_events_never_wait_for_a_hosts_bound():
    usage, full = Usage(), flow(host="mall")
    for _ in range(slots.PER_HOST):
        usage.add(Charge("other", full.host, 1, new=False, slow=False))

    assert by_line(choose(usage=usage, new=[full], retry=[full], backlog=[full])) == {
        "NEW": LARGEST_CAP
    }


def test_a_backlog_that_fills_the_cap_leaves_room_for_one_new_event():
    full = flow(cap=FIRST_CAP, open=FIRST_CAP)

    assert by_line(choose(new=[full], backlog=[full])) == {"NEW": 1}


def test_old_work_gets_its_turn_at_an_endpoint_with_little_room():
    narrow = flow(cap=2)

    assert by_line(choose(new=[narrow], retry=[narrow])) == {"NEW": 2}
    assert by_line(choose(new=[narrow], retry=[narrow], oldest_first=True)) == {"RETRY": 2}


def test_a_paused_endpoint_gets_one_request():
    paused = flow(paused=True)

    assert choose(new=[paused], backlog=[paused]).total() == 1


def test_a_rate_limit_holds_over_a_minute_of_rounds():
    limited, sent = flow(rate_limit=50), 0
    for now in (NOW + tick / 20 for tick in range(1200)):
        for _ in range(choose(now=now, backlog=[limited]).total()):
            limited.start(now, new=False)
            limited.finish(ended(Outcome.DELIVERED, 200), new=False)
            sent += 1

    assert 2990 <= sent <= 3005


def test_the_cap_doubles_while_it_is_the_limit_and_halves_on_trouble():
    one, caps = flow(cap=FIRST_CAP), []
    for _ in range(8):
        for _ in range(room := choose(new=[one]).total()):
            one.start(NOW, new=True)
        for _ in range(room):
            one.finish(ended(Outcome.DELIVERED, 200), new=True)
        caps.append(one.cap)
    for trouble in (ended(Outcome.TIMEOUT), ended(Outcome.CLIENT_ERROR, 429)):
        one.start(NOW, new=True)
        one.finish(trouble, new=True)
        caps.append(one.cap)

    assert caps == [8, 16, 32, 64, 128, 256, 256, 256, 128, 64]


def test_the_cap_does_not_grow_unused():
    one = flow(cap=FIRST_CAP)
    for _ in range(10):
        one.start(NOW, new=True)
        one.finish(ended(Outcome.DELIVERED, 200), new=True)

    assert one.cap == FIRST_CAP


FLOWS = st.lists(
    st.builds(
        flow,
        st.sampled_from("abc"),
        host=st.sampled_from(["mall", None]),
        cap=st.integers(2, LARGEST_CAP),
        slots_each=st.integers(1, 16),
    ),
    max_size=8,
)


@given(new=FLOWS, backlog=FLOWS, budget=st.integers(0, 600))
def test_any_choice_keeps_the_limits_and_changes_nothing(new, backlog, budget):
    usage = Usage()

    plan = choose(budget, usage, new=new, backlog=backlog)

    assert plan == choose(budget, usage, new=new, backlog=backlog)
    assert usage == Usage()
    assert plan.total() <= budget
    assert bool(plan) == bool(budget and (new or backlog))
    assert all(number <= each.cap for (each, _), number in plan.items())
    hosts = summed(plan, lambda each, line: line is Line.BACKLOG and each.host)
    assert hosts["mall.example:443"] <= slots.PER_HOST
