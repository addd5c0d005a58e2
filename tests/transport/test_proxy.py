"""Sending through an egress proxy. It, and everything that it reaches, is the test's own."""

import socket

import pytest

from testbed import Close, Hang, Proxy
from webhooks.contract import outcomes
from webhooks.models import Attempt, Delivery, EndpointState
from webhooks.transport import proxy_check


@pytest.fixture
def proxy(settings):
    with Proxy() as server:
        settings.WEBHOOKS_EGRESS_PROXY = server.url
        yield server


def test_the_proxy_is_given_the_checked_address_and_tls_goes_by_the_name(
    proxy, names, make_receiver, ca, attempt_at, publish, dispatch
):
    names["shop.test"] = ["127.0.0.1"]
    receiver = make_receiver(ca.issue("shop.test"))

    attempt = attempt_at(receiver.url(host="shop.test"))
    publish()
    dispatch()

    assert attempt.outcome == "delivered"
    assert proxy.tunnels() == [f"127.0.0.1:{receiver.port}"]
    assert [request.server_name for request in receiver.requests] == ["shop.test"] * 2
    assert "Proxy-Authorization" not in receiver.requests[0].headers


def test_the_guard_holds_though_the_proxy_could_reach_the_address(
    proxy, names, receiver, settings, attempt_at
):
    names["shop.test"] = ["127.0.0.1"]
    settings.WEBHOOKS_ALLOWED_NETWORKS = []

    attempt = attempt_at(receiver.url(host="shop.test"))

    assert attempt.outcome == "blocked_address"
    assert (proxy.tunnels(), receiver.connections) == ([], 0)


def test_the_proxys_own_200_is_no_delivery(proxy, make_receiver, ca, attempt_at):
    attempt = attempt_at(make_receiver(ca.unknown_issuer()).url())

    assert (attempt.outcome, attempt.status_code) == ("tls", None)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(outcomes, "ATTEMPT_SECONDS", 2)
    monkeypatch.setattr(proxy_check, "SILENCE_SECONDS", 0.1)


def test_a_receiver_that_hangs_behind_it_times_out(proxy, impatient, answered, receiver):
    assert answered(Hang()).outcome == "timeout"
    assert "OPTIONS *" in proxy.process.log()
    assert (proxy.tunnels(), receiver.connections) == ([f"127.0.0.1:{receiver.port}"], 1)


def test_a_port_that_never_accepts_behind_it_times_out(proxy, impatient, attempt_at):
    # Once its queue is full, a listener drops new connections in silence, as a firewall does.
    with (
        socket.create_server(("127.0.0.1", 0), backlog=0) as full,
        socket.create_connection(full.getsockname()),
    ):
        attempt = attempt_at(f"https://127.0.0.1:{full.getsockname()[1]}/")

    assert (attempt.outcome, attempt.connect_ms) == ("timeout", None)


@pytest.mark.parametrize("earlier", [0, 1], ids=["new tunnel", "reused tunnel"])
def test_a_frozen_proxy_uses_no_attempt_and_blames_nobody(
    proxy, impatient, earlier, endpoint, publish, dispatch, caplog
):
    for _ in range(earlier):
        publish()
        dispatch()
    proxy.process.freeze()
    event = publish()

    dispatch()

    delivery = Delivery.objects.get(event_id=event.id)
    assert (delivery.status, delivery.failures, delivery.attempt_count) == ("PENDING", 0, 0)
    assert EndpointState.objects.get().failing_since is None
    assert "The egress proxy stopped answering" in caplog.text


def test_silence_is_the_endpoints_again_once_the_proxy_thaws(
    proxy, impatient, endpoint, receiver, publish, dispatch, clock
):
    receiver.answer(Hang())
    proxy.process.freeze()
    publish()
    due_at = dispatch()
    assert not Attempt.objects.exists()

    proxy.process.thaw()
    clock.move_to(due_at)
    dispatch()

    assert Attempt.objects.get().outcome == "timeout"


def test_a_request_that_a_tunnel_drops_is_sent_once_more_on_a_new_one(
    proxy, endpoint, receiver, publish, dispatch
):
    receiver.answer(200, Close(), 200)
    for _ in range(2):
        publish()
        dispatch()

    assert [request.connection for request in receiver.requests] == [1, 1, 2]
    assert Delivery.objects.filter(status="DELIVERED", attempt_count=1).count() == 2


def test_the_next_address_is_tried_when_the_proxy_cannot_reach_one(
    proxy, names, make_receiver, ca, attempt_at, closed_port
):
    names["shop.test"] = ["127.0.0.2", "127.0.0.1"]
    receiver = make_receiver(ca.issue("shop.test"))
    closed_port("127.0.0.2", receiver.port)

    attempt = attempt_at(receiver.url(host="shop.test"))

    assert attempt.outcome == "delivered"
    assert proxy.tunnels() == [f"127.0.0.{last}:{receiver.port}" for last in (2, 1)]


def test_a_closed_port_behind_it_is_the_endpoints_failure(proxy, attempt_at, closed_port):
    attempt = attempt_at(f"https://127.0.0.1:{closed_port()}/")

    assert (attempt.outcome, attempt.status_code) == ("connection", None)
    assert "proxy could not connect" in attempt.error


@pytest.mark.parametrize("fault", ["away", "wrong login"])
def test_a_fault_of_the_proxy_uses_no_attempt_and_blames_nobody(
    proxy, fault, settings, receiver, endpoint, publish, dispatch, closed_port, caplog
):
    if fault == "away":
        settings.WEBHOOKS_EGRESS_PROXY = f"http://127.0.0.1:{closed_port()}"
    else:
        settings.WEBHOOKS_EGRESS_PROXY = proxy.url.replace("opensesame", "mistyped")

    publish()
    dispatch()

    assert "The egress proxy" in caplog.text
    assert not Attempt.objects.exists()
    assert (Delivery.objects.get().status, Delivery.objects.get().failures) == ("PENDING", 0)
    assert EndpointState.objects.get().failing_since is None
    assert receiver.connections == 0
