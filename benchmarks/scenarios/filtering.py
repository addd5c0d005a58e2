"""What one merchant's filters cost the web process, and what other merchants notice of it."""

import json
import math
import time
from collections.abc import Callable
from typing import Any

from benchmarks import hosts, ledger
from benchmarks.lab import Lab, Site
from benchmarks.load import Load
from benchmarks.publishers import Calls
from benchmarks.scenarios.draining import Figures
from testbed.api import Merchant, Platform

# The most that a merchant can have: endpoints, predicates on each, and values in a predicate.
ENDPOINTS, PREDICATES, VALUES = 20, 10, 200
# With values this long, an endpoint's filters nearly fill the 64 KiB of one request.
VALUE_LENGTH = 27
# Just under the longest list that a filter reads.
ITEMS = 990
# How many large events each measurement takes.
EVENTS = 30
# Events a second from the merchant with the filters, and from all the others.
LARGE_RATE, OTHERS_RATE = 5, 50


def filters(lab: Lab) -> Figures:
    """20 endpoints with 10 list filters each: on a list of 990 items, and at every limit."""
    one_list = {"items": [{"sku": f"sku-{n}", "price": n} for n in range(ITEMS)]}
    # Nearly 256 KiB of distinct numbers as text, which are cheap to parse and costly to compare.
    many_lists = {
        f"list{n}": [f"{n}.{item}0" for item in range(125)] for n in range(ENDPOINTS * PREDICATES)
    }
    with lab.site() as site:
        site.start("web")
        return {
            "one_list": _compare(site, one_list, _on_one_list),
            "limits": _compare(site, many_lists, _at_the_limits),
        }


# Every predicate holds, and only after all the items have been read, so none can be skipped.
def _on_one_list(number: int) -> dict[str, Any]:
    return {"field": "metadata.items[].sku", "op": "not_in", "value": [f"other-{number}"]}


def _at_the_limits(number: int) -> dict[str, Any]:
    longest = [f"{number}-{value}".ljust(VALUE_LENGTH, "x") for value in range(VALUES)]
    return {"field": f"metadata.list{number}[]", "op": "not_in", "value": longest}


def _compare(site: Site, metadata: object, predicate: Callable[[int], object]) -> Figures:
    """The same events to the same endpoints, before and after those have filters."""
    origin = f"http://127.0.0.1:{site.stack.environment['PORT']}"
    merchant = Platform(origin, site.lab.secrets["platform"]).create_merchant()
    url = f"https://{hosts.name_of(0)}:{site.lab.first_port}/webhooks"
    endpoints = [merchant.create_endpoint(url)["id"] for _ in range(ENDPOINTS)]
    unfiltered = _measure(site, merchant, metadata)
    for place, id in enumerate(endpoints):
        numbers = range(place * PREDICATES, (place + 1) * PREDICATES)
        merchant.patch(f"/endpoints/{id}", filters=list(map(predicate, numbers)))
    return _measure(site, merchant, metadata) | {"unfiltered": unfiltered}


def _measure(site: Site, merchant: Merchant, metadata: object) -> Figures:
    data = {"payment_id": "pay_1", "amount": 4999, "currency": "EUR", "metadata": metadata}
    body = json.dumps(merchant.event(data=data), separators=(",", ":"))
    large = Calls(site, EVENTS, encode=lambda number: body)
    # The first event after a change is the one that has the filters read.
    first = _call(large, 0)
    before = _web_cpu_seconds(site)
    for number in range(EVENTS):
        _call(large, number)
    cpu = (_web_cpu_seconds(site) - before) / EVENTS
    with Load(large, range(EVENTS), LARGE_RATE):
        others = _others_waits(site, EVENTS / LARGE_RATE)
    headers = {"Content-Type": "application/json"}
    receipt = merchant.platform.call("POST", "/events", data=body, headers=headers)
    if large.errors or receipt["deliveries"] != ENDPOINTS:
        raise RuntimeError(f"An event did not go to every endpoint. {large.errors}")
    return {
        "event_bytes": len(body),
        "first_ms": round(first * 1000, 1),
        "web_cpu_ms": round(cpu * 1000, 1),
        "others_ms": ledger.percentiles(others),
    }


def _others_waits(site: Site, seconds: float) -> list[float]:
    """A wait counts from when the call was due, so a stall shows in each call that it delays."""
    calls, started, waits = Calls(site, 1), time.perf_counter(), []
    for place, number in enumerate(site.lab.numbers(math.ceil(seconds * OTHERS_RATE))):
        due = started + place / OTHERS_RATE
        time.sleep(max(0, due - time.perf_counter()))
        _call(calls, number)
        waits.append(time.perf_counter() - due)
    if calls.errors:
        raise RuntimeError(calls.errors)
    return waits


def _call(calls: Calls, number: int) -> float:
    """Publish one event, and return the seconds that its answer took."""
    started = time.perf_counter()
    calls.send(range(number, number + 1))
    while calls.wait(1):
        pass
    return time.perf_counter() - started


def _web_cpu_seconds(site: Site) -> float:
    [web] = site.stack.processes
    return sum(sum(member.cpu_times()[:2]) for member in web.family())
