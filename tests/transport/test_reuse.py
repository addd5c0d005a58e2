"""When an open connection is given up: after certain statuses, and when it stays idle."""

import threading
import time

import psutil
import pytest
from msgspec.structs import replace

from testbed import Answer, wait_until
from tests.steps import attempts
from tests.transport.calls import MESSAGE, exchanges
from webhooks.endpoints.targets import target_of
from webhooks.transport import connection_pool

OTHER_EVENT = replace(MESSAGE, event_id="0a1c2a9e-3b4d-4c5e-8f70-1a2b3c4d5e6f")


def connections(receiver):
    return [request.connection for request in receiver.requests]


@pytest.mark.parametrize(
    ("status", "second"),
    [(408, 2), (421, 2), (502, 2), (503, 2), (504, 2), (400, 1), (403, 1), (429, 1), (500, 1)],
)
def test_a_retry_has_a_new_connection_if_the_status_casts_doubt_on_the_old(
    endpoint, receiver, publish, dispatch, clock, status, second
):
    receiver.answer(Answer(status, body=b"the reason"), 200)
    publish()
    dispatch()
    clock.shift(16)

    dispatch()

    assert connections(receiver) == [1, second]
    assert [(a.status_code, a.response_excerpt) for a in attempts()] == [
        (status, "the reason"),
        (200, ""),
    ]


def test_no_other_event_gets_that_connection_and_its_successor_is_kept(endpoint, receiver, sender):
    receiver.answer(421, 200)
    target = target_of(endpoint)

    for message in (MESSAGE, OTHER_EVENT, OTHER_EVENT):
        exchanges(sender, [target], message)

    assert connections(receiver) == [1, 2, 2]


@pytest.mark.usefixtures("long_attempts")
def test_only_the_retry_avoids_the_servers_other_connections(endpoint, receiver, sender):
    together, target = threading.Barrier(4, timeout=30), target_of(endpoint)
    receiver.answer(lambda request: 200 + 0 * together.wait())
    exchanges(sender, [target] * 4)
    receiver.requests.clear()
    receiver.answer(503, 200)

    for message in (MESSAGE, MESSAGE, OTHER_EVENT):
        exchanges(sender, [target], message)

    assert [number > 4 for number in connections(receiver)] == [False, True, False]


def sockets_to(receiver):
    """How many of this process's sockets lead to it."""
    peer = receiver.address, receiver.port
    return sum(each.raddr == peer for each in psutil.Process().net_connections("tcp"))


@pytest.mark.parametrize("other_traffic", [False, True])
def test_a_connection_that_stays_idle_is_closed(
    make_endpoint, make_receiver, receiver, sender, monkeypatch, other_traffic
):
    monkeypatch.setattr(connection_pool, "IDLE_SECONDS", 1)
    busy = make_receiver()
    target, other = target_of(make_endpoint()), target_of(make_endpoint(busy.url()))
    began = time.monotonic()
    exchanges(sender, [target])

    def closed():
        exchanges(sender, [other] * other_traffic)
        return not sockets_to(receiver)

    wait_until(closed, "the idle connection to be closed")

    assert time.monotonic() - began >= connection_pool.IDLE_SECONDS
    assert busy.connections == other_traffic
    assert exchanges(sender, [target])[0].outcome == "delivered"
    assert receiver.requests[-1].tls_resumed
