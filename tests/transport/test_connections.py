"""Names, addresses and TLS. Every connection here is to a receiver that the test started."""

import socket
import threading
import time
from ipaddress import ip_network

import pytest

from testbed import Answer, Close, wait_until
from tests.steps import attempts
from webhooks.models import Attempt, Delivery, Endpoint
from webhooks.transport import resolver
from webhooks.transport.transfer import Transfer


@pytest.mark.parametrize(
    ("flaw", "words"),
    [("expired", "has expired"), ("wrong_name", "not for the name"), ("unknown_issuer", "issuer")],
)
def test_a_bad_certificate_gets_nothing_and_is_named(attempt_at, make_receiver, ca, flaw, words):
    receiver = make_receiver(getattr(ca, flaw)())

    attempt = attempt_at(receiver.url())

    assert attempt.outcome == "tls"
    assert words in attempt.error
    assert receiver.requests == []


def test_a_tls_12_server_gets_nothing_and_is_told_why(attempt_at, make_receiver):
    receiver = make_receiver(tls12_only=True)

    attempt = attempt_at(receiver.url())

    assert "does not offer TLS 1.3" in attempt.error
    assert receiver.requests == []


def test_a_closed_port_is_a_refused_connection(attempt_at, closed_port):
    attempt = attempt_at(f"https://127.0.0.1:{closed_port()}/")

    assert (attempt.outcome, attempt.connect_ms) == ("connection", None)
    assert "was refused" in attempt.error


def test_each_virtual_host_is_sent_its_own_name(
    make_endpoint, make_receiver, ca, names, publish, dispatch
):
    hosts = {name: ca.issue(name) for name in ("one.test", "two.test")}
    receiver = make_receiver(virtual_hosts=hosts)
    for name in hosts:
        names[name] = ["127.0.0.1"]
        make_endpoint(receiver.url(f"/{name}", host=name))
    for _ in range(2):
        publish()
        dispatch()

    assert len(receiver.requests) == 4
    assert all(request.path == f"/{request.server_name}" for request in receiver.requests)


def test_the_second_address_is_used_when_the_first_is_dead(attempt_at, receiver, names):
    names["localhost"] = ["127.0.0.2", "127.0.0.1"]
    with socket.socket() as dead:
        dead.bind(("127.0.0.2", receiver.port))

        assert attempt_at(receiver.url(host="localhost")).ok


def test_an_unknown_name_is_a_dns_failure(attempt_at, names):
    attempt = attempt_at("https://missing.test/hook")

    assert (attempt.outcome, attempt.delivery.status) == ("dns", "PENDING")
    assert "missing.test could not be resolved" in attempt.error


@pytest.mark.parametrize("address", ["127.0.0.1", "::ffff:127.0.0.1"])
def test_a_name_for_a_private_address_opens_no_connection(
    attempt_at, receiver, names, settings, address
):
    settings.WEBHOOKS_ALLOWED_NETWORKS = []
    names["shop.test"] = [address]

    attempt = attempt_at(receiver.url(host="shop.test"))

    assert (attempt.outcome, receiver.connections) == ("blocked_address", 0)
    assert "127.0.0.1" not in attempt.error


def test_only_the_permitted_addresses_of_a_name_are_tried(
    attempt_at, make_receiver, receiver, names, settings
):
    forbidden = make_receiver(address="127.0.0.2", port=receiver.port)
    settings.WEBHOOKS_ALLOWED_NETWORKS = [ip_network("127.0.0.1/32")]
    names["localhost"] = ["127.0.0.2", "127.0.0.1"]

    assert attempt_at(receiver.url(host="localhost")).ok
    assert forbidden.connections == 0


@pytest.mark.parametrize("host", ["127.0.0.1", "127.1", "2130706433", "[::ffff:127.0.0.1]"])
def test_a_stored_private_address_is_checked_again_when_sending(
    endpoint, receiver, publish, dispatch, settings, host
):
    Endpoint.objects.update(url=receiver.url(host=host))
    settings.WEBHOOKS_ALLOWED_NETWORKS = []
    publish()

    dispatch()

    assert (Attempt.objects.get().outcome, receiver.connections) == ("blocked_address", 0)


def test_the_socket_is_guarded_even_if_the_wrong_address_was_pinned(
    attempt_at, receiver, names, settings, monkeypatch
):
    settings.WEBHOOKS_ALLOWED_NETWORKS = [ip_network("127.0.0.2/32")]
    names["localhost"] = ["127.0.0.2"]
    prepare, wrong = Transfer.prepare, [ip_network("127.0.0.1/32")[0]]
    monkeypatch.setattr(Transfer, "prepare", lambda t, r, _, *rest: prepare(t, r, wrong, *rest))

    attempt = attempt_at(receiver.url(host="localhost"))

    assert (attempt.outcome, receiver.connections) == ("blocked_address", 0)


def test_plain_http_stops_when_its_setting_is_taken_away(
    make_endpoint, make_receiver, publish, dispatch, settings
):
    receiver = make_receiver(plain_http=True)
    settings.WEBHOOKS_ALLOW_HTTP = True
    make_endpoint(receiver.url())
    settings.WEBHOOKS_ALLOW_HTTP = False
    publish()

    dispatch()

    assert (Attempt.objects.get().outcome, receiver.connections) == ("blocked_address", 0)


def test_a_proxy_in_the_environment_is_ignored(attempt_at, receiver, make_receiver, monkeypatch):
    proxy = make_receiver(plain_http=True)
    monkeypatch.setenv("https_proxy", proxy.url(""))
    monkeypatch.setenv("no_proxy", "")

    assert attempt_at(receiver.url()).ok
    assert proxy.connections == 0


def test_a_connection_is_used_again_by_the_next_run(endpoint, receiver, publish, dispatch):
    for _ in range(3):
        publish()
        dispatch()

    assert (len(receiver.requests), receiver.connections) == (3, 1)
    assert attempts()[-1].tls_ms == 0


def test_a_stale_connection_costs_no_attempt(endpoint, receiver, publish, dispatch):
    receiver.answer(Answer(then_close=True))
    ids = []
    for _ in range(2):
        ids.append(str(publish().id))
        dispatch()

    assert [request.event_id for request in receiver.requests] == ids
    assert Delivery.objects.filter(status="DELIVERED", attempt_count=1).count() == 2


@pytest.fixture
def six_idle_connections(make_endpoint, receiver, publish, dispatch, long_attempts):
    """Leaves one endpoint at `receiver`, and six open connections to it."""
    together = threading.Barrier(6, timeout=30)

    def answer_together(request):
        together.wait()
        return 200

    receiver.answer(answer_together)
    for number in range(5):
        make_endpoint(receiver.url(f"/{number}"), events=["payment.failed"])
    make_endpoint()
    publish("payment.failed")
    dispatch()
    assert receiver.connections == 6
    receiver.requests.clear()


@pytest.mark.parametrize(("second", "outcome"), [(Close(), "connection"), (200, "delivered")])
def test_a_request_that_a_connection_drops_is_sent_once_more_on_a_new_one(
    six_idle_connections, receiver, publish, dispatch, second, outcome
):
    receiver.answer(Close(), second)
    publish()

    dispatch()

    assert [request.connection > 6 for request in receiver.requests] == [False, True]
    assert attempts()[-1].outcome == outcome


def test_connections_are_used_again_after_a_request_was_sent_once_more(
    six_idle_connections, receiver, publish, dispatch
):
    receiver.answer(Close(), 200)
    for _ in range(3):
        publish()
        dispatch()

    assert receiver.connections == 7


@pytest.fixture
def send_after_a_new_look_up(monkeypatch, publish, dispatch):
    monkeypatch.setattr(resolver, "FOUND_SECONDS", 0.3)

    def send():
        expired = time.monotonic() + resolver.FOUND_SECONDS
        wait_until(lambda: time.monotonic() > expired, "the last look-up to expire")
        publish()
        dispatch()

    return send


def test_a_changed_record_is_followed_although_a_connection_lives(
    make_endpoint, make_receiver, ca, names, send_after_a_new_look_up
):
    old = make_receiver(ca.issue("shop.test"))
    new = make_receiver(ca.issue("shop.test"), address="127.0.0.2", port=old.port)
    make_endpoint(old.url(host="shop.test"))

    for address in ("127.0.0.1", "127.0.0.2"):
        names["shop.test"] = [address]
        send_after_a_new_look_up()

    assert (len(old.requests), len(new.requests)) == (1, 1)


def test_a_record_that_only_changes_its_order_keeps_its_connection(
    make_endpoint, make_receiver, receiver, names, send_after_a_new_look_up
):
    other = make_receiver(address="127.0.0.2", port=receiver.port)
    make_endpoint(receiver.url(host="localhost"))

    for addresses in (["127.0.0.1", "127.0.0.2"], ["127.0.0.2", "127.0.0.1"]):
        names["localhost"] = addresses
        send_after_a_new_look_up()

    assert (len(receiver.requests), receiver.connections, other.connections) == (2, 1, 0)


def test_the_path_and_query_are_sent_as_registered(attempt_at, receiver):
    target = "/a/../b%20c?next=%2Fhome&" + "x" * 500

    attempt_at(receiver.url(target))

    assert receiver.requests[0].path == target
