"""The benchmark has to be able to say no."""

import json
import math
import uuid
from types import SimpleNamespace

import pytest
from django.utils import timezone

from benchmarks import events, goals, ledger, ratios
from benchmarks.scenarios.aged import middle_turn
from benchmarks.scenarios.dispatchers import open_requests
from benchmarks.scenarios.peak import timeline
from webhooks.contract import envelope, payloads

RUN = {"changed_options": {}}


def audited(rows, arrivals, offered):
    site = SimpleNamespace(
        stack=SimpleNamespace(query=lambda *_: rows),
        receivers=SimpleNamespace(arrivals=lambda: arrivals),
    )
    return ledger.audit(site, range(offered)).figures()


def peak(latency, **changes):
    """A minute at 100 events a second, each arriving `latency(planned)` after its time."""
    times = [(n / 100, n / 100 + latency(n / 100)) for n in range(6000)]
    return {
        "offered_per_second": 100,
        "seconds": 60,
        "deliveries": 6000,
        "missing": 0,
        "twice": 0,
        "recorded_after_seconds": 0.1,
        "run": RUN,
        **timeline(times, 0, 100),
        **changes,
    }


def verdict(results):
    return goals.table(results).splitlines()[2].split("|")[-2].strip()


def test_an_event_is_one_kilobyte():
    data = payloads.read(json.loads(events.as_json(7))["data"]).raw
    assert len(envelope.build(uuid.uuid4(), "payment.captured", timezone.now(), 1, data)) == 1024


def test_a_delivery_counts_only_when_its_own_port_logged_it_and_it_is_recorded():
    rows = [
        (events.order_id(0), "counts", "DELIVERED", 0),
        (events.order_id(1), "unlogged", "DELIVERED", 1),
        (events.order_id(2), "unrecorded", "PENDING", 2),
        (events.order_id(3), "misrouted", "DELIVERED", 3),
    ]
    arrivals = {("counts", 0): [1.0], ("unrecorded", 2): [1.0], ("misrouted", 4): [1.0]}
    assert audited(rows, arrivals, offered=5) == {"deliveries": 1, "missing": 4, "twice": 0}


def test_a_repeated_request_and_an_event_stored_twice_are_both_duplicates():
    rows = [(events.order_id(0), id, "DELIVERED", 0) for id in ("first", "again")]
    arrivals = {("first", 0): [1.0, 2.0], ("again", 0): [3.0]}
    assert audited(rows, arrivals, offered=1)["twice"] == 2


def test_a_steady_peak_meets_its_goal():
    assert verdict({"peak-tasks": peak(lambda _: 0.1)}) == "yes"


@pytest.mark.parametrize(
    ("latency", "changes"),
    [
        pytest.param(lambda at: 1.5 if at < 1 else 0.1, {}, id="slow start"),
        pytest.param(lambda at: at / 80, {}, id="growing backlog"),
        pytest.param(lambda at: math.inf if at > 59 else 0.1, {}, id="never arrived"),
        pytest.param(lambda _: 0.1, {"missing": 1}, id="one missing"),
        pytest.param(lambda _: 0.1, {"twice": 1}, id="one twice"),
        pytest.param(lambda _: 0.1, {"failed_calls": {"503": 1}}, id="one refused"),
        pytest.param(lambda _: 0.1, {"recorded_after_seconds": 9}, id="recorded late"),
        pytest.param(lambda _: 0.1, {"error": "crashed"}, id="unfinished"),
    ],
)
def test_a_flawed_peak_misses_it(latency, changes):
    assert verdict({"peak-tasks": peak(latency, **changes)}) == "**no**"


def test_a_shortened_run_says_so():
    shortened = peak(lambda _: 0.1, run={"changed_options": {"seconds": 60}})
    assert verdict({"peak-tasks": shortened}) == "yes (with `--seconds 60`)"


def turns(*rates, missing=0):
    sound = {"deliveries": 100, "missing": 0, "twice": 0, "dispatcher_peak_mb": 300}
    first, *others = [sound | {"per_second": rate} for rate in rates]
    return middle_turn([first | {"missing": missing}, *others])


@pytest.mark.parametrize(
    ("large", "met"),
    [
        pytest.param(turns(100, 900, 950), "yes", id="one slow turn"),
        pytest.param(turns(700, 890, 2000), "**no**", id="one fast turn"),
        pytest.param(turns(100, 900, 950, missing=1), "**no**", id="one missing in another turn"),
        pytest.param(turns(1000) | {"lookup_ms": {"event": 50}}, "**no**", id="a slow look-up"),
    ],
)
def test_a_large_drain_is_judged_by_its_middle_turn_and_by_every_loss(large, met):
    rest = {"usual": turns(900, 1000, 1100), "lookup_ms": {"event": 9}, "run": RUN}
    assert verdict({"large": rest | large}) == met


def test_open_requests_are_counted_from_when_each_was_answered():
    # Three at a time for ten seconds, after a burst of seven.
    ends = [1.5] * 7 + [second + 0.1 * n for second in range(3, 13) for n in range(3)]
    assert open_requests(ends, 4, 10) == {"mean": 3, "most": 3, "most_ever": 7}


def caught_up(dispatchers, to_endpoint=250, to_host=500, twice=0):
    return {
        "dispatchers": dispatchers,
        "open_to_endpoint": {"mean": to_endpoint},
        "open_to_shared_host": {"most": to_host, "most_ever": to_host},
        "twice": twice,
    }


@pytest.mark.parametrize(
    ("many", "met"),
    [
        (caught_up(16), "yes"),
        (caught_up(16, to_endpoint=16), "**no**"),
        (caught_up(16, to_host=800), "**no**"),
        (caught_up(16, twice=1), "**no**"),
    ],
)
def test_many_dispatchers_must_catch_up_as_one_does(many, met):
    assert verdict({"catching-up": {"one": caught_up(1), "many": many, "run": RUN}}) == met


@pytest.mark.parametrize(
    ("sizes", "replaced", "met"),
    [
        pytest.param([300, 400, 402, 401], 40, "yes", id="level"),
        pytest.param([300, 400, 420, 440], 40, "**no**", id="growing"),
        pytest.param([300, 400, 402, 401], 1, "**no**", id="hardly replaced"),
    ],
)
def test_memory_must_level_off_while_connections_are_replaced(sizes, replaced, met):
    run = peak(lambda _: 0.1, dispatcher_mb_by_part=sizes, times_replaced={"least": replaced})
    assert verdict({"churn": run}) == met


def test_each_figure_is_divided_by_the_other_checkouts():
    other = {"latency_ms": {"p50": 160, "p99": None}, "run": {"commit": "abc"}}
    run = {"latency_ms": {"p50": 20, "p99": 90}, "against": other}
    assert ratios.table({"light": run}).splitlines()[2:] == [
        "| `light` against abc | latency_ms.p50 | 160 | 20 | 0.12 |",
        "|  | latency_ms.p99 | none | 90 |  |",
    ]
