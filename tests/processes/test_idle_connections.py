"""How long a web process keeps a quiet connection, and what it does when they pile up."""

import select
import socket
import time
from contextlib import ExitStack
from http.client import HTTPConnection

import pytest

from testbed import wait_until
from webhooks.processes import connections

# The real limits take ten minutes to see. These keep their order.
IDLE_SECONDS = 15
WITH_SHORT_LIMITS = f"""
from webhooks.processes import connections, web
connections.IDLE_SECONDS = {IDLE_SECONDS}
connections.HEADERS_SECONDS = connections.BODY_SECONDS = connections.UNREAD_SECONDS = 8
web.run()
"""
OPEN_FILES = 128
LARGE_FILE = "/static/drf_spectacular_sidecar/swagger-ui-dist/swagger-ui-bundle.js"


@pytest.fixture(scope="module")
def stack(open_embedded_stack):
    with open_embedded_stack(PROGRAM=WITH_SHORT_LIMITS) as stack:
        start = 'python manage.py shell --command "$PROGRAM"'
        stack.commands["web"] = f"prlimit --nofile={OPEN_FILES} {start}"
        stack.start("web", release=False)
        yield stack


@pytest.fixture
def connect(stack):
    with ExitStack() as opened:

        def connect():
            client = HTTPConnection(stack.url.removeprefix("http://"), timeout=30)
            opened.callback(client.close)
            client.connect()
            return client

        yield connect


def status(client, method="GET", path="/healthz", body=None):
    client.request(method, path, body)
    with client.getresponse() as response:
        response.read()
        return response.status


def is_closed(client):
    """Whether the server has closed its end, whatever it has sent before."""
    poll = select.poll()
    poll.register(client.sock, select.POLLRDHUP)
    return bool(poll.poll(0))


def test_the_idle_limit_outlasts_that_of_googles_load_balancer():
    assert connections.IDLE_SECONDS > 600


@pytest.mark.acceptance
def test_a_quiet_connection_is_kept_for_the_idle_limit_and_no_longer(connect):
    # A process is slow to answer its first requests, and the limits would run meanwhile.
    assert status(connect(), path="/admin/login/") == 200
    began = time.monotonic()
    _unused, used, refused_early, sending_blank_lines = clients = [connect() for _ in range(4)]
    assert status(used) == status(sending_blank_lines) == 200
    assert status(refused_early, "POST", "/admin/login/", b" " * 4_000_000) == 413

    def closed():
        if not is_closed(sending_blank_lines):
            sending_blank_lines.sock.send(b"\r\n")
        return list(map(is_closed, clients))

    wait_until(lambda: any(closed()), timeout=60, interval=0.5)
    assert time.monotonic() - began >= IDLE_SECONDS
    wait_until(lambda: all(closed()), interval=0.5)


@pytest.mark.acceptance
def test_a_client_that_reads_nothing_is_dropped(connect):
    client = connect().sock
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.sendall(f"GET {LARGE_FILE} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode() * 20)

    def is_dropped():
        try:
            client.send(b"\r\n")
        except ConnectionError:
            return True
        return False

    wait_until(is_dropped, timeout=60, interval=0.2)


@pytest.mark.acceptance
def test_the_longest_idle_connections_make_room_for_new_ones(connect):
    busy, idle = connect(), []
    for _ in range(OPEN_FILES * 2):
        idle.append(connect())
        assert status(idle[-1]) == status(busy) == 200

    assert is_closed(idle[0])
    assert not is_closed(idle[-2])
