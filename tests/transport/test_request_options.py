"""Client certificates, private roots, custom headers and JWTs, on the wire."""

import base64
import hashlib
from datetime import timedelta

import jwt
import pytest

from merchants import audit
from testbed import Answer, Authority
from tests.certificates import pem, presented, root_pem
from tests.steps import attempts
from webhooks import endpoints
from webhooks.contract.refusals import Conflict
from webhooks.keys import token_rotation
from webhooks.models import Credential, TokenKey


@pytest.fixture
def bank():
    return Authority()


@pytest.fixture
def send(publish, dispatch):
    def send():
        publish()
        dispatch()

    return send


def outcomes_at(endpoint):
    return [attempt.outcome for attempt in attempts(endpoint=endpoint)]


def test_a_connection_never_serves_another_identity(bank, make_receiver, make_endpoint, send):
    receiver = make_receiver(client_ca=bank.root)
    for name in ("one.test", "two.test"):
        make_endpoint(receiver.url(f"/{name}"), client_certificate=pem(bank.issue(name)))
    send()
    anonymous = make_endpoint(receiver.url("/anonymous"))

    send()
    send()

    assert sorted((each.path, presented(each)) for each in receiver.requests) == [
        (f"/{name}", name) for name in ("one.test", "two.test") for _ in range(3)
    ]
    assert len({request.connection for request in receiver.requests}) == 2
    assert "delivered" not in outcomes_at(anonymous)


def test_a_replaced_or_removed_certificate_is_not_used_again(
    bank, make_receiver, make_endpoint, send
):
    receiver = make_receiver(client_ca=bank.root)
    endpoint = make_endpoint(receiver.url(), client_certificate=pem(bank.issue("old.test")))
    send()

    for certificate in (pem(bank.issue("new.test")), None):
        endpoints.update(audit.SYSTEM, endpoint, client_certificate=certificate)
        send()

    assert [presented(request) for request in receiver.requests] == ["old.test", "new.test"]
    assert not Credential.objects.exists()


def test_a_private_root_is_trusted_for_its_endpoint_alone(
    bank, make_receiver, receiver, make_endpoint, send
):
    private = make_receiver(bank.issue())
    trusting = make_endpoint(private.url("/trusting"), trusted_root=root_pem(bank))
    send()
    other = make_endpoint(private.url("/other"))
    pinned = make_endpoint(receiver.url("/pinned"), trusted_root=root_pem(bank))
    plain = make_endpoint(receiver.url("/plain"))

    send()

    assert outcomes_at(trusting) == ["delivered"] * 2
    assert [outcomes_at(each) for each in (other, pinned, plain)] == [
        ["tls"],
        ["tls"],
        ["delivered"],
    ]


def test_header_values_and_the_jwt_are_masked_even_when_the_receiver_repeats_them(
    receiver, make_endpoint, send
):
    make_endpoint(headers={"X-Gateway-Key": "gateway-key-1234"}, jwt=True)
    receiver.answer(lambda request: Answer(500, body=repr(dict(request.headers)).encode()))

    send()

    [request], [attempt] = receiver.requests, attempts()
    assert request.headers["X-Gateway-Key"] == "gateway-key-1234"
    stored = attempt.request_headers + bytes(attempt.response_body).decode()
    assert stored.count("X-Gateway-Key") == 2
    assert "gateway-key-1234" not in stored
    assert request.headers["Authorization"].removeprefix("Bearer ") not in stored


@pytest.mark.parametrize(
    "echo",
    ["X-Pin: %s", '{"x-pin": "%s"}', '{"X-Pin":["%s"]}', "HTTP_X_PIN=%s", "[X-Pin] => %s"],
)
def test_a_short_value_is_masked_where_it_follows_its_name(receiver, make_endpoint, send, echo):
    make_endpoint(headers={"X-Pin": "120"})
    body = f"{echo % 120}, after 120 ms"
    receiver.answer(Answer(503, {"X-Pin": "120", "Retry-After": "120"}, body.encode()))

    send()

    [attempt] = attempts()
    assert bytes(attempt.response_body).decode() == f"{echo % '********'}, after 120 ms"
    assert b"X-Pin: ********" in bytes(attempt.response_headers)
    assert b"Retry-After: 120" in bytes(attempt.response_headers)


def test_one_endpoints_headers_never_reach_the_next(receiver, make_endpoint, send):
    endpoint = make_endpoint(headers={"X-Gateway-Key": "gateway-key-1234"})
    send()
    endpoints.update(audit.SYSTEM, endpoint, headers=None)

    send()

    assert ["X-Gateway-Key" in request.headers for request in receiver.requests] == [True, False]


def claims_of(request, endpoint, keys=None):
    token = request.headers["Authorization"].removeprefix("Bearer ")
    key = jwt.PyJWKSet(keys or token_rotation.published())[jwt.get_unverified_header(token)["kid"]]
    return jwt.decode(token, key, algorithms=["ES256"], audience=str(endpoint.id))


def test_a_jwt_is_bound_to_its_endpoint_event_and_body(receiver, make_endpoint, send):
    endpoint, other = make_endpoint(jwt=True), make_endpoint(receiver.url("/other"))

    send()

    [request] = receiver.received("/webhooks")
    claims = claims_of(request, endpoint)
    digest = base64.urlsafe_b64decode(claims["body_sha256"] + "=")
    assert (claims["event_id"], digest) == (request.event_id, hashlib.sha256(request.body).digest())
    assert claims["exp"] - claims["iat"] == 300
    with pytest.raises(jwt.InvalidAudienceError):
        claims_of(request, other)


def test_a_new_jwt_key_is_published_an_hour_before_it_signs(receiver, make_endpoint, send, clock):
    endpoint = make_endpoint(jwt=True)
    cached = token_rotation.published()
    new = token_rotation.rotate(audit.SYSTEM)
    with pytest.raises(Conflict):
        token_rotation.rotate(audit.SYSTEM)

    send()
    assert claims_of(receiver.requests[0], endpoint, cached)
    clock.shift(timedelta(minutes=71))
    token_rotation.erase_retired()
    send()

    assert list(TokenKey.objects.all()) == [new]
    assert claims_of(receiver.requests[1], endpoint)


def test_a_leaked_jwt_key_is_withdrawn_at_once(receiver, make_endpoint, send):
    endpoint = make_endpoint(jwt=True)
    send()

    token_rotation.rotate(audit.SYSTEM, leaked=True)
    send()

    assert claims_of(receiver.requests[1], endpoint)
    with pytest.raises(KeyError):
        claims_of(receiver.requests[0], endpoint)


def test_a_new_client_certificate_is_presented_and_no_earlier_session_is_resumed(
    bank, make_receiver, make_endpoint, send
):
    receiver = make_receiver(client_ca=bank.root)
    receiver.answer(Answer(headers={"Connection": "close"}))
    first = make_endpoint(receiver.url(), client_certificate=pem(bank.issue("one.test")))
    send()
    make_endpoint(receiver.url(), client_certificate=pem(bank.issue("two.test")))
    endpoints.update(audit.SYSTEM, first, client_certificate=pem(bank.issue("new.test")))
    send()

    seen = [(presented(request), request.tls_resumed) for request in receiver.requests]
    assert sorted(seen) == [("new.test", False), ("one.test", False), ("two.test", False)]


def test_a_tls_session_does_not_outlive_the_root_that_it_was_checked_against(
    bank, make_receiver, make_endpoint, send
):
    receiver = make_receiver(bank.issue())
    receiver.answer(Answer(headers={"Connection": "close"}))
    trusting = make_endpoint(receiver.url(), trusted_root=root_pem(bank))
    send()
    send()
    other = make_endpoint(receiver.url())
    endpoints.update(audit.SYSTEM, trusting, trusted_root=None)
    send()

    assert [request.tls_resumed for request in receiver.requests] == [False, True]
    assert (outcomes_at(trusting)[2:], outcomes_at(other)) == (["tls"], ["tls"])
