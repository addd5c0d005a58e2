"""A merchant's share of a dispatcher counts the bytes of its bodies."""

from contextlib import closing

import pytest

from tests.steps import PAYMENT, publish_many, statuses
from webhooks.dispatch import slots
from webhooks.dispatch.loop import Loop

LARGE = PAYMENT | {"note": "x" * 250_000}


@pytest.mark.usefixtures("loopback")
def test_large_events_to_twenty_endpoints_stay_within_the_merchants_share(
    merchant, make_endpoint, receiver
):
    for _ in range(20):
        make_endpoint()
    publish_many(merchant, 5, data=LARGE)
    taken = []

    loop = Loop(round_seconds=0.002, each_round=lambda: taken.append(loop._usage.taken))
    with closing(loop):
        loop.run()

    assert max(taken) == slots.PER_MERCHANT
    assert statuses() == {"DELIVERED": 100}
    assert len(receiver.requests) == 100
    assert {request.json()["data"]["note"] for request in receiver.requests} == {LARGE["note"]}
