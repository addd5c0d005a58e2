"""Connections to Redis are closed when we are done with them, without the garbage collector."""

import gc

import pytest

from merchants import redis_url
from testbed import Redis, wait_until
from testbed.redis_server import Sentinel


@pytest.fixture
def no_garbage_collection():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("through", ["primary", "sentinel"])
def test_a_closed_client_leaves_no_connection(no_garbage_collection, through):
    with Redis() as primary, Sentinel(primary) as sentinel:
        url = {"primary": primary, "sentinel": sentinel}[through].url()
        for _ in range(10):
            with redis_url.connect(url, timeout=30) as client:
                client.ping()

        # What remains is the connection that asks, and the Sentinel's own two.
        wait_until(lambda: len(primary.command("CLIENT LIST")) <= 3)
        wait_until(lambda: len(sentinel.command("CLIENT LIST")) == 1)
