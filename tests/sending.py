"""Fixtures for tests of one request: its attempt, a fake DNS and a closed port."""

import socket
import threading
from contextlib import ExitStack

import pytest

from tests.steps import attempts
from webhooks.contract import outcomes
from webhooks.transport import resolver


@pytest.fixture(autouse=True, scope="session")
def no_outside_names():
    """Look-ups run in the background, so one can begin after its test's own stub has gone."""
    real = resolver.look_up
    resolver.look_up = lambda host: real(host) if host == "localhost" else []


@pytest.fixture
def long_attempts(monkeypatch):
    """For a test that holds an answer back during other steps, which may take over 5 s."""
    monkeypatch.setattr(outcomes, "ATTEMPT_SECONDS", 120)


@pytest.fixture
def attempt_at(make_endpoint, publish, dispatch):
    """Sends one event to a new endpoint at this URL, and returns the attempt."""

    def attempt_at(url):
        endpoint = make_endpoint(url)
        publish()
        dispatch()
        [attempt] = attempts(endpoint=endpoint)
        return attempt

    return attempt_at


@pytest.fixture
def answered(receiver, attempt_at):
    """Returns the attempt that got this reply."""

    def answered(reply):
        receiver.answer(reply)
        return attempt_at(receiver.url())

    return answered


@pytest.fixture
def names(monkeypatch):
    """The only DNS there is: name to addresses, to an error, or to None for a look-up that hangs.

    The key "*" stands for every other name.
    """
    records, over = {}, threading.Event()

    def look_up(host):
        missing = socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        record = records.get(host, records.get("*", missing))
        if isinstance(record, Exception):
            raise record
        if record is None:
            over.wait()
        return record or []

    monkeypatch.setattr(resolver, "look_up", look_up)
    yield records
    over.set()


@pytest.fixture
def closed_port():
    """Reserves a port on which nothing listens."""
    with ExitStack() as sockets:

        def reserve(address="127.0.0.1", port=0):
            reserved = sockets.enter_context(socket.socket())
            reserved.bind((address, port))
            return reserved.getsockname()[1]

        yield reserve
