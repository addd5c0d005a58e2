"""Reads and writes by the clients of Java, Go, Node.js and curl, directly and through nginx."""

import json
from itertools import product

import pytest

from testbed import Client, payment
from testbed.reverse_proxy import ReverseProxy
from testbed.stock_clients import NAMES, StockClient
from tests.steps import signed_with

ROUTES = ["direct", "buffering nginx", "streaming nginx"]
WAYS = list(product(ROUTES, ["sized", "chunked", "expect"]))
# Over HTTP/2 nginx sends no `100 Continue`, and Java 17 waits for one for ever.
WAYS.remove(("buffering nginx", "expect"))
each_way_of_sending = pytest.mark.parametrize(("route", "sending"), WAYS)


@pytest.fixture(scope="module", params=NAMES)
def call(request, ca):
    with StockClient(request.param, ca) as client:
        yield client.call


@pytest.fixture(scope="module")
def nginx(stack, ca):
    with ReverseProxy(stack.url, ca) as server:
        yield server


@pytest.fixture
def origin(route, stack, nginx):
    return [stack.url, nginx.buffering_url, nginx.streaming_url][ROUTES.index(route)]


@pytest.fixture
def platform(origin, stack):
    return Client(f"{origin}/v1/platform", stack.platform.key)


@pytest.fixture
def shop(origin, merchant):
    return Client(f"{origin}/v1/merchants/webhooks", merchant.key)


@each_way_of_sending
def test_a_merchant_replaces_a_leaked_secret_and_gets_a_payment(
    call, platform, shop, merchant, receiver, sending
):
    status, endpoint = call(shop, "POST", "/endpoints", {"url": receiver.url()}, sending)
    assert status == 201
    path = f"/endpoints/{endpoint['id']}"
    call(shop, "PATCH", path, {"description": "Caisse n° 2"}, sending)
    assert call(shop, "GET", path)[1]["description"] == "Caisse n° 2"
    _, rotation = call(shop, "POST", f"{path}/rotate-secret", {"overlap_seconds": 0}, sending)

    # Long enough to arrive in several pieces.
    event = merchant.event(data=payment(note="é" * 100_000))
    status, receipt = call(platform, "POST", "/events", event, sending)

    assert status == 202
    [request] = receiver.wait_for(1)
    assert json.loads(request.body)["data"] == event["data"]
    assert signed_with(request, rotation["secret"])
    stored = f"/events/{receipt['id']}"
    assert call(shop, "GET", stored)[1]["payload"] == json.loads(request.body)
    assert call(shop, "DELETE", path) == (204, None)


@pytest.mark.parametrize("route", ROUTES)
def test_a_key_that_was_asked_to_be_read_only_cannot_write(call, platform, shop, merchant):
    status, made = call(platform, "POST", f"/merchants/{merchant.id}/keys", {"read_only": True})

    assert (status, made["read_only"]) == (201, True)
    reader = Client(shop.base, made["key"])
    assert call(reader, "GET", "/endpoints")[0] == 200
    assert call(reader, "POST", "/endpoints", {"url": "https://shop.example/hook"})[0] == 403


@each_way_of_sending
def test_a_body_over_the_limit_is_refused_and_the_client_carries_on(
    call, platform, merchant, sending
):
    too_long = merchant.event(data=payment(note="x" * 400_000))

    status, problem = call(platform, "POST", "/events", too_long, sending)

    assert (status, problem["field"]) == (413, "body")
    assert call(platform, "POST", "/events", merchant.event(), sending)[0] == 202
    assert len(merchant.all("/events")) == 1
