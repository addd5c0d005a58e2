"""The upgrade of docs/operations.md, from the last release's own code and schema to today's."""

import json
import time
from typing import Any

from benchmarks.drills import faults, losing_keys
from benchmarks.drills.site import Site
from testbed import free_port, wait_until
from testbed.releases import without_additions
from testbed.stack import CHECKOUT

# How many of the history's events, and of its deliveries in each status, are compared by the API.
SAMPLE = 10
# How long the old processes run on the new schema. Beat rereads its jobs within 5 s, and most of
# them run every 10 s.
OLD_CODE_SECONDS = 18

_TOTALS = """
SELECT 'events', count(*), sum(length(body)) FROM webhooks_event WHERE NOT {own}
UNION ALL SELECT 'attempts', count(*), sum(length(response_body)) FROM webhooks_attempt
    WHERE NOT {own}
UNION ALL SELECT status, count(*), sum(length(first_success)) FROM webhooks_delivery
    WHERE NOT {own} GROUP BY status
ORDER BY 1
"""


def note_the_history(site: Site) -> None:
    site.extra.before = _read_history(site)


def release_and_replace(site: Site) -> None:
    """Every step between stopping the old dispatchers and starting the new."""
    stack, old_web = site.stack, site.stack["web"]
    stack.checkout = CHECKOUT
    began = time.monotonic()
    stack.release()
    released = time.monotonic()
    print(f"upgrade: release took {released - began:.1f} s", flush=True)

    port = free_port()
    stack.add("web", PORT=str(port))
    stack.url = f"http://127.0.0.1:{port}"
    site.webs.append(stack.url)
    time.sleep(max(site.form.steady_seconds, released + OLD_CODE_SECONDS - time.monotonic()))
    old_url = site.webs.pop(0)
    time.sleep(faults.DRAIN_SECONDS)
    faults.stop(old_web)
    for client in [stack.platform, *site.merchants, site.extra.merchant]:
        client.base = client.base.replace(old_url, stack.url)

    for name in ("worker", "beat"):
        old = stack[name]
        stack.add(name)
        faults.stop(old)


def start_dispatcher(site: Site) -> None:
    dispatcher = site.stack.add("dispatcher")
    wait_until(lambda: "The upgrade is finished" in dispatcher.log(), explain=dispatcher.tail)


def read_everything(site: Site) -> None:
    """What either release stored under load, and the history from before."""
    arrived = {arrival.event_id: arrival.payment_id for arrival in site.receiver.arrivals()}
    if losing_keys.read_everything(site) != arrived:
        raise AssertionError("The stored bodies are not those that the receiver got.")
    before = site.extra.before
    if (after := without_additions(_read_history(site), before)) != before:
        raise AssertionError(f"The history was\n{json.dumps(before)}\nand is\n{json.dumps(after)}")


def _read_history(site: Site) -> dict[str, Any]:
    merchant = site.extra.merchant
    events = merchant.get("/events", limit=SAMPLE)["results"]
    deliveries = [
        merchant.get(f"/deliveries/{delivery['id']}")
        for status in ("DELIVERED", "DEAD", "HELD")
        for delivery in merchant.get("/deliveries", status=status, limit=SAMPLE)["results"]
    ]
    if len(deliveries) < 3 * SAMPLE:
        raise AssertionError("The history lacks deliveries of some status.")
    return {
        "totals": site.stack.query(_TOTALS.format(own=site.own_rows)),
        "events": [merchant.get(f"/events/{event['id']}") for event in events],
        "deliveries": deliveries,
    }
