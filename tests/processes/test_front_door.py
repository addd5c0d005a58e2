"""Slow and oversized requests, against a real web process."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from testbed import payment, wait_until
from webhooks.processes import raise_open_file_limit

pytestmark = pytest.mark.acceptance

UNFINISHED_HEADERS = b"POST /v1/platform/events HTTP/1.1\r\nHost: localhost\r\nX-Slow: "
UNFINISHED_BODY = UNFINISHED_HEADERS + b"yes\r\nContent-Length: 60000\r\n\r\n{"


@pytest.fixture(scope="module")
def stack(open_embedded_stack):
    with open_embedded_stack() as stack:
        stack.start("web", release=False)
        yield stack


def connect(stack):
    return socket.create_connection(("127.0.0.1", int(stack.environment["PORT"])))


def is_dropped(client):
    """Sends one more byte, so that the client is never idle."""
    try:
        client.send(b" ")
        with suppress(BlockingIOError):
            return client.recv(1, socket.MSG_DONTWAIT) == b""
    except OSError:
        return True
    return False


def test_a_thousand_slow_clients_stop_nothing_and_are_dropped(stack):
    raise_open_file_limit(2048)
    merchant = stack.platform.create_merchant()
    with ExitStack() as sockets:
        clients = [sockets.enter_context(connect(stack)) for _ in range(1000)]
        for number, client in enumerate(clients):
            client.sendall(UNFINISHED_BODY if number % 2 else UNFINISHED_HEADERS)

        merchant.publish()
        assert stack.platform.get(f"{stack.url}/healthz")
        assert len(merchant.all("/events")) == 1
        assert not any(map(is_dropped, clients))

        wait_until(lambda: sum(map(is_dropped, clients)) == 1000, timeout=45, interval=1)


@pytest.mark.parametrize("end", [b"", b"\r\n\r\n"])
def test_long_headers_are_refused(stack, end):
    with connect(stack) as client:
        client.sendall(UNFINISHED_HEADERS + b"x" * 70_000 + end)
        assert client.recv(100).startswith(b"HTTP/1.1 431")


def test_endless_trailers_are_refused(stack):
    with connect(stack) as client:
        client.sendall(
            UNFINISHED_HEADERS + b"no\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nX-Slow: "
        )
        with suppress(ConnectionError):
            client.sendall(b"x" * 1_000_000)
        assert client.recv(100).startswith(b"HTTP/1.1 431")


def test_a_batch_of_millions_of_events_is_refused_by_their_number(stack):
    body = b'{"events":[' + b"{}," * 2_700_000 + b"{}]}"

    response = stack.platform.request("POST", "/events/batch", data=body)

    assert (response.status_code, response.json()["field"]) == (413, "events")


def test_many_of_the_largest_batches_at_once_take_turns(stack):
    merchant = stack.platform.create_merchant()
    body = json.dumps({"events": [merchant.event(data=payment(note="x" * 250_000))] * 32})

    def post(_):
        return stack.platform.request("POST", "/events/batch", data=body).status_code

    with ThreadPoolExecutor(6) as callers:
        assert list(callers.map(post, range(6))) == [202] * 6
