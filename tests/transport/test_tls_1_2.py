"""What the sender offers to a target with time on TLS 1.2, and to its neighbours."""

from contextlib import nullcontext
from dataclasses import replace
from datetime import timedelta

import pytest
import trustme
from django.utils import timezone

from testbed import Answer, Proxy, wait_until
from tests.transport.calls import exchanges
from webhooks.endpoints.targets import target_of
from webhooks.transport import connection_pool, diagnosis


@pytest.fixture
def old(make_receiver):
    return make_receiver(tls12_only=True)


@pytest.fixture
def allowed(make_endpoint):
    """A target at this receiver with an hour left on TLS 1.2."""

    def allowed(receiver):
        ends_at = timezone.now() + timedelta(hours=1)
        return replace(target_of(make_endpoint(receiver.url())), tls_1_2_ends_at=ends_at)

    return allowed


def send(sender, target):
    return exchanges(sender, [target])[0]


@pytest.mark.parametrize(
    ("cipher", "accepted"),
    [
        ("ECDHE-RSA-AES128-GCM-SHA256", True),
        ("ECDHE-RSA-AES256-GCM-SHA384", True),
        ("ECDHE-RSA-CHACHA20-POLY1305", True),
        pytest.param("AESGCM+kRSA", False, id="no forward secrecy"),
        pytest.param("ECDHE+AES:!AESGCM:!AESCCM", False, id="no AEAD"),
    ],
)
def test_only_forward_secret_aead_ciphers_are_offered(
    sender, allowed, make_receiver, ca, cipher, accepted
):
    certificate = ca.root.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA)
    receiver = make_receiver(certificate, tls12_only=True, tls12_ciphers=cipher)

    exchange = send(sender, allowed(receiver))

    assert [request.tls_version for request in receiver.requests] == ["TLSv1.2"] * accepted
    assert accepted or "with a cipher that we accept" in exchange.error


def test_a_server_that_has_tls_1_3_is_reached_over_that(sender, allowed, receiver):
    send(sender, allowed(receiver))

    assert receiver.requests[0].tls_version == "TLSv1.3"


def test_the_certificate_is_still_checked(sender, allowed, make_receiver, ca):
    receiver = make_receiver(ca.wrong_name(), tls12_only=True)

    assert "not for the name" in send(sender, allowed(receiver)).error


@pytest.fixture(params=["direct", "through a proxy"])
def either_way(request, settings):
    with nullcontext() if request.param == "direct" else Proxy() as proxy:
        settings.WEBHOOKS_EGRESS_PROXY = proxy.url if proxy else ""
        yield


def test_its_connection_is_reused_by_it_and_lent_to_no_other_endpoint(
    sender, allowed, old, make_endpoint, either_way
):
    first, second, ordinary = allowed(old), allowed(old), target_of(make_endpoint(old.url()))

    ended = [send(sender, to) for to in (first, ordinary, second, first, ordinary, second)]

    assert [each.status_code for each in ended] == [200, None, 200] * 2
    assert "does not offer TLS 1.3" in ended[1].error
    assert [request.connection for request in old.requests] == [1, 3] * 2


def test_no_session_is_kept(sender, allowed, old):
    target = allowed(old)
    old.answer(Answer(headers={"Connection": "close"}))

    for _ in range(10):
        send(sender, target)

    assert [request.tls_resumed for request in old.requests] == [False] * 10


def test_after_its_date_its_open_connection_is_not_used(sender, allowed, old, clock):
    target = allowed(old)
    assert send(sender, target).status_code == 200

    clock.shift(3601)

    exchange = send(sender, target)
    assert (exchange.outcome, exchange.error) == diagnosis.TLS_1_2_IS_OVER
    old.enable_tls13()
    send(sender, target)
    assert [request.tls_version for request in old.requests] == ["TLSv1.2", "TLSv1.3"]


def test_connections_that_are_not_used_are_closed(
    sender, allowed, old, receiver, endpoint, monkeypatch
):
    monkeypatch.setattr(connection_pool, "SEPARATE_IDLE_SECONDS", 0.2)
    target, ordinary = allowed(old), target_of(endpoint)

    for _ in range(3):
        ended = exchanges(sender, [target] * 8 + [ordinary])

        assert {each.status_code for each in ended} == {200}
        wait_until(lambda: old.open_connections == 0)
    assert (receiver.connections, receiver.open_connections) == (1, 1)
