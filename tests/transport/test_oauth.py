"""OAuth2 client credentials, against a real token server."""

import base64
import json
import queue
import threading
from contextlib import closing
from ipaddress import ip_address, ip_network
from itertools import count
from urllib.parse import parse_qsl

import pytest

from testbed import Answer
from tests.steps import OWNER, attempts, publish_many, statuses
from tests.transport.calls import MESSAGE
from webhooks import endpoints
from webhooks.contract.refusals import Invalid
from webhooks.endpoints.targets import target_of
from webhooks.health import pings
from webhooks.models import Endpoint
from webhooks.transport import resolver
from webhooks.transport.authorizing import AuthorizingSender
from webhooks.transport.exchange import Request

SECRET = "the client's secret"
# Real ones are often longer than what we keep of an endpoint's answer.
PADDING = "x" * 2000


@pytest.fixture
def server(make_receiver):
    server, numbers = make_receiver(), count(1)
    server.lifetime = "3600"

    def issue(request):
        token = {"access_token": f"{next(numbers)}-{PADDING}", "expires_in": server.lifetime}
        return Answer(body=json.dumps(token | {"token_type": "bearer"}).encode())

    server.answer(issue)
    return server


@pytest.fixture
def client(server):
    return {"token_url": server.url("/token"), "client_id": "pay ments", "client_secret": SECRET}


def tokens(receiver):
    return [
        int(r.headers["Authorization"].removeprefix("Bearer ").split("-")[0])
        for r in receiver.requests
    ]


def test_each_endpoint_fetches_one_token_and_it_is_never_stored(
    merchant, make_endpoint, receiver, server, client, dispatch
):
    for _ in range(2):
        make_endpoint(
            oauth=client | {"scope": "hooks:write"}, headers={"X-Key": "for-the-endpoint"}
        )
    receiver.answer(lambda request: Answer(body=request.headers["Authorization"].encode()))
    for _ in range(2):
        publish_many(merchant, 6)
        dispatch()

    assert sorted(tokens(receiver)) == [1] * 12 + [2] * 12
    asked = server.requests[0]
    assert dict(parse_qsl(asked.body.decode())) == {
        "grant_type": "client_credentials",
        "scope": "hooks:write",
    }
    assert (
        base64.b64decode(asked.headers["Authorization"][6:]) == b"pay+ments:the+client%27s+secret"
    )
    assert "X-Key" not in asked.headers
    assert {(a.sent_headers["Authorization"], a.response_excerpt) for a in attempts()} == {
        ("********",) * 2
    }


def test_the_credentials_can_go_in_the_body_and_a_ping_has_a_token_too(
    make_endpoint, receiver, server, client
):
    pings.verify(OWNER, make_endpoint(oauth=client | {"credentials_in": "body"}))

    assert dict(parse_qsl(server.requests[0].body.decode()))["client_secret"] == SECRET
    assert "Authorization" not in server.requests[0].headers
    assert tokens(receiver) == [1]


def test_a_token_is_replaced_when_it_expires(
    make_endpoint, receiver, server, client, publish, dispatch
):
    server.lifetime = 0.001
    make_endpoint(oauth=client)
    for _ in range(2):
        publish()
        dispatch()

    assert tokens(receiver) == [1, 2]


@pytest.mark.parametrize(("second", "status"), [(200, "DELIVERED"), (401, "DEAD")])
def test_a_401_gets_one_new_token(
    make_endpoint, receiver, client, publish, dispatch, second, status
):
    make_endpoint(oauth=client)
    receiver.answer(401, second)
    publish()

    dispatch()

    assert (tokens(receiver), statuses(), len(attempts())) == ([1, 2], {status: 1}, 1)


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (
            Answer(401, body=json.dumps({"error": "invalid_client", "got": SECRET}).encode()),
            "401 (invalid_client)",
        ),
        (Answer(404, body=SECRET.encode()), "answered 404"),
        (Answer(302, headers={"Location": "/elsewhere"}), "answered 302"),
        (Answer(body=b"<html>\xff"), "no bearer access_token"),
        (Answer(body=b'{"access_token": "a\\r\\nHost: b"}'), "no bearer access_token"),
    ],
)
def test_a_failed_token_request_is_an_attempt_that_is_retried(
    make_endpoint, receiver, server, client, publish, dispatch, answer, said
):
    endpoint = make_endpoint(oauth=client)
    server.answer(answer)
    publish()

    dispatch()

    [attempt] = attempts()
    assert (attempt.outcome, statuses(), receiver.requests) == ("no_token", {"PENDING": 1}, [])
    assert said in attempt.error
    assert SECRET not in attempt.error + attempt.response_excerpt
    endpoint.state.refresh_from_db()
    assert (bool(endpoint.state.failing_since), endpoint.state.unanswered_since) == (True, None)


def test_the_token_url_goes_through_the_address_guard(
    make_endpoint, make_receiver, receiver, client, publish, dispatch, settings, monkeypatch
):
    settings.WEBHOOKS_ALLOWED_NETWORKS = [ip_network("127.0.0.1/32")]
    hidden = make_receiver(address="127.0.0.2")
    monkeypatch.setattr(resolver, "look_up", lambda host: [ip_address("127.0.0.2")])
    make_endpoint(oauth=client | {"token_url": hidden.url(host="login.test")})
    publish()

    dispatch()

    assert (attempts()[0].outcome, hidden.connections) == ("blocked_address", 0)
    with pytest.raises(Invalid, match=r"oauth\.token_url: .* not a public address"):
        make_endpoint(oauth=client | {"token_url": hidden.url()})


@pytest.mark.usefixtures("long_attempts")
def test_a_token_server_that_waits_holds_up_no_other_endpoint(
    make_endpoint, receiver, server, client, publish, dispatch
):
    """The token comes only once the other endpoint has been sent to."""
    gate = threading.Event()
    server.answer(Answer(body=b'{"access_token": "1"}', gate=gate))
    make_endpoint(oauth=client)
    make_endpoint(receiver.url("/plain"))
    receiver.answer(lambda request: gate.set() or 200, path="/plain")
    publish()

    dispatch()

    assert [request.path for request in receiver.requests] == ["/plain", "/webhooks"]


def test_the_secret_must_be_given_again_when_either_host_changes(make_endpoint, receiver, client):
    endpoint = make_endpoint(oauth=client)
    public = {name: value for name, value in client.items() if name != "client_secret"}
    endpoints.update(OWNER, endpoint, url=receiver.url("/new"), oauth=public | {"scope": "more"})

    for change in (
        {"url": "https://elsewhere.example"},
        {"oauth": public | {"token_url": receiver.url()}},
    ):
        with pytest.raises(Invalid, match="client_secret: must be given again"):
            endpoints.update(OWNER, endpoint, **change)
    with pytest.raises(Invalid, match="Authorization"):
        endpoints.update(OWNER, endpoint, jwt=True)
    endpoints.update(OWNER, endpoint, url="https://elsewhere.example", oauth=None)
    assert not Endpoint.objects.get().credentials.exists()


@pytest.mark.parametrize(
    ("token_type", "outcome"),
    [("BearerToken", "delivered"), (None, "delivered"), ("DPoP", "no_token"), ("mac", "no_token")],
)
def test_every_name_for_a_bearer_token_is_taken_and_no_other_type(
    make_endpoint, receiver, server, client, publish, dispatch, token_type, outcome
):
    token = {"access_token": "7", "token_type": token_type, "expires_in": "1799"}
    server.answer(Answer(body=json.dumps(token).encode()))
    make_endpoint(oauth=client)
    publish()

    dispatch()

    assert attempts()[0].outcome == outcome
    assert tokens(receiver) == ([7] if outcome == "delivered" else [])


def test_a_resource_is_asked_for_until_it_is_removed(make_endpoint, server, client):
    resource = "https://hooks.shop.example/?tenant=a&b"
    endpoint = make_endpoint(oauth=client | {"resource": f" {resource} "})
    pings.verify(OWNER, endpoint)
    endpoints.update(OWNER, endpoint, oauth=client)
    pings.verify(OWNER, Endpoint.objects.get())

    forms = [dict(parse_qsl(r.body.decode(), keep_blank_values=True)) for r in server.requests]
    assert [form.get("resource") for form in forms] == [resource, None]
    # The previous release, which runs beside this one in an upgrade, refuses a key that is new.
    assert "resource" not in Endpoint.objects.get().oauth


@pytest.mark.parametrize(
    ("status", "second"), [(403, 2), (302, 2), (498, 2), (400, 1), (429, 1), (500, 1), (503, 1)]
)
def test_a_retry_has_a_new_token_if_the_status_casts_doubt_on_the_old(
    make_endpoint, receiver, client, publish, dispatch, clock, status, second
):
    make_endpoint(oauth=client)
    receiver.answer(status, 200)
    publish()
    dispatch()
    clock.shift(16)

    dispatch()

    assert tokens(receiver) == [1, second]
    assert [attempt.status_code for attempt in attempts()] == [status, 200]


def test_a_token_that_got_the_final_401_is_not_used_again(
    make_endpoint, receiver, client, publish, dispatch
):
    make_endpoint(oauth=client)
    receiver.answer(401, 401, 200)
    for _ in range(2):
        publish()
        dispatch()

    assert tokens(receiver) == [1, 2, 3]


@pytest.mark.usefixtures("long_attempts")
def test_a_late_403_does_not_cost_the_token_that_has_replaced_its_own(
    make_endpoint, receiver, client, publish, dispatch
):
    """The first 403 is sent only once another request has been given the new token."""
    endpoint, gate = make_endpoint(oauth=client), threading.Event()
    receiver.answer(Answer(403, gate=gate), 403, 200)
    answers = queue.SimpleQueue()
    request = Request(target_of(endpoint), MESSAGE, answers.put)

    with closing(AuthorizingSender(4)) as sender:
        sender.send([request])
        receiver.wait_for(1)
        for _ in range(2):
            sender.send([request])
            answers.get(timeout=30)
        gate.set()
        assert answers.get(timeout=30).status_code == 403
        sender.send([request])
        answers.get(timeout=30)

    assert tokens(receiver) == [1, 1, 2, 2]


def test_the_second_try_after_a_401_is_not_sent_once_it_may_not_start(
    make_endpoint, receiver, client
):
    receiver.answer(401)
    answers = queue.SimpleQueue()
    target = target_of(make_endpoint(oauth=client))

    with closing(AuthorizingSender(4)) as sender:
        sender.send([Request(target, MESSAGE, answers.put, lambda: not receiver.requests)])
        assert answers.get(timeout=30).outcome == "interrupted"

    assert tokens(receiver) == [1]
