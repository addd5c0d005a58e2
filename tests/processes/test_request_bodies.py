"""A body is read whole or its request is refused, against a real web process."""

import json
import re
import socket
from http.client import HTTPResponse
from itertools import islice

import pytest
import requests

from tests.inbound.senders import Sender, payment_intent

pytestmark = pytest.mark.acceptance

H2C = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABk"}
CHUNKED = {"Transfer-Encoding": "chunked"}
READ_ONLY = b'{"read_only": true}'
SIZED = {"Content-Length": len(READ_ONLY)}
HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
STRIPE = Sender("stripe", "stripe")
SET_UP = f"""
from django.contrib.auth.models import User
from merchants.audit import COMMAND_LINE as actor
from webhooks.inbound import keyring, providers
from webhooks.inbound.models import Provider

User.objects.create_superuser("ada", password="open sesame")
provider = providers.save(Provider(name="stripe", scheme="stripe"), actor)
keyring.add(provider, {STRIPE.secret!r}, actor)
"""


@pytest.fixture(scope="module")
def stack(open_embedded_stack):
    with open_embedded_stack() as stack:
        web = stack.add("web", wait=False)
        stack.manage("shell", "--command", SET_UP)
        stack.wait_ready(web)
        yield stack
        assert "Traceback" not in web.log()


@pytest.fixture
def client(stack):
    with socket.create_connection(("127.0.0.1", int(stack.environment["PORT"])), 30) as client:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield client


class Keys:
    """A new merchant's keys. A call with an empty body makes one that may do everything."""

    def __init__(self, platform):
        self._platform = platform
        self._path = f"/merchants/{platform.create_merchant().id}/keys"
        [self._first] = platform.all(self._path)

    def head(self, headers, version="1.1"):
        headers = {"Authorization": f"Bearer {self._platform.key}", **headers}
        return head(f"/v1/platform{self._path}", headers, version)

    def made(self):
        keys = self._platform.all(self._path)
        new = [key for key in keys if key["id"] != self._first["id"]]
        return ["read-only" if key["read_only"] else "full" for key in new]


@pytest.fixture
def keys(stack):
    return Keys(stack.platform)


@pytest.fixture
def browser():
    with requests.Session() as session:
        session.trust_env = False
        yield session


def head(path, headers, version="1.1"):
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"POST {path} HTTP/{version}\r\nHost: localhost\r\n{lines}\r\n".encode()


def chunks(body, trailers=b""):
    return b"5;note=1\r\n%b\r\n%x\r\n%b\r\n0\r\n%b\r\n" % (
        body[:5],
        len(body) - 5,
        body[5:],
        trailers,
    )


def answer(client):
    """The status, and the field that a refusal names."""
    with HTTPResponse(client) as response:
        response.begin()
        body = response.read()
        return response.status, json.loads(body).get("field") if response.status >= 400 else None


def statuses(client):
    """Yields the status of each answer, until the connection is closed."""
    with client.makefile("rb") as lines:
        for line in lines:
            yield from map(int, re.findall(rb"HTTP/1.1 (\d+) ", line))


def form_of(page):
    return dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page.text))


@pytest.mark.parametrize("offer", [H2C, {"Connection": "upgrade", "upgrade": "websocket"}])
@pytest.mark.parametrize(("framing", "body"), [(SIZED, READ_ONLY), (CHUNKED, chunks(READ_ONLY))])
@pytest.mark.parametrize("piece_bytes", [1, 10_000])
def test_an_offer_to_upgrade_is_ignored(client, keys, offer, framing, body, piece_bytes):
    request = keys.head(offer | framing) + body

    for _ in range(2):
        for start in range(0, len(request), piece_bytes):
            client.sendall(request[start : start + piece_bytes])
        assert answer(client) == (201, None)

    assert keys.made() == ["read-only"] * 2


def test_pipelined_offers_are_each_answered(client, keys):
    last = keys.head(H2C | SIZED | {"Connection": "Upgrade, close"}) + READ_ONLY

    client.sendall(HEALTH + keys.head(H2C | SIZED) + READ_ONLY + last)

    assert list(statuses(client)) == [200, 201, 201]
    assert keys.made() == ["read-only"] * 2


def test_a_body_is_never_run_as_the_next_request(client, keys):
    inner = keys.head(SIZED) + READ_ONLY
    offer = H2C | {"Content-Length": len(inner), "Expect": "100-continue"}
    client.sendall(keys.head(offer))
    assert client.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"

    client.sendall(inner)

    assert answer(client) == (400, "body")
    assert keys.made() == []


@pytest.mark.parametrize("offer", [{}, H2C])
@pytest.mark.parametrize(
    ("framing", "sent"),
    [(SIZED, b""), ({"Content-Length": 20}, b"{}"), (CHUNKED, b""), (CHUNKED, b"2\r\n{}\r\n")],
)
def test_a_body_that_is_cut_short_is_refused(client, keys, offer, framing, sent):
    client.sendall(keys.head(offer | framing) + sent)
    client.shutdown(socket.SHUT_WR)

    assert answer(client) == (400, "body")
    assert keys.made() == []


@pytest.mark.parametrize(
    ("headers", "version", "sent"),
    [
        ({}, "1.1", READ_ONLY),
        ({}, "1.0", READ_ONLY),
        ({"Content-Length": 0, "Connection": "close"}, "1.1", READ_ONLY),
        (H2C | CHUNKED | {"Content-Length": 0}, "1.1", chunks(READ_ONLY)),
        (H2C | {"Transfer-Encoding": "identity"}, "1.1", READ_ONLY),
        ({"Transfer-Encoding": "gzip, chunked"}, "1.1", chunks(READ_ONLY)),
    ],
)
def test_a_body_that_its_headers_misdescribe_is_refused(client, keys, headers, version, sent):
    client.sendall(keys.head(headers, version) + sent)

    assert answer(client)[0] == 400
    assert keys.made() == []


def test_a_request_with_no_body_at_all_gets_the_defaults(client, keys):
    client.sendall(keys.head(H2C))

    assert answer(client) == (201, None)
    assert keys.made() == ["full"]


def test_a_trailer_is_not_taken_for_a_header(client, keys):
    client.sendall(keys.head(CHUNKED) + chunks(READ_ONLY, b"Content-Encoding: gzip\r\n"))

    assert answer(client) == (201, None)


def test_100_continue_comes_in_its_turn_and_before_a_refusal(client, keys):
    client.sendall(HEALTH + keys.head({"Content-Length": 10**9, "Expect": "100-continue"}))

    assert list(islice(statuses(client), 3)) == [200, 100, 413]
    assert keys.made() == []


@pytest.mark.parametrize("path", ["/v1/platform/events", "/admin/login/"])
def test_a_refusal_reaches_a_client_that_asked_to_close_and_is_still_sending(stack, client, path):
    body = b" " * (24 << 20)
    headers = {"Authorization": f"Bearer {stack.platform.key}", "Content-Length": len(body)}

    client.sendall(head(path, headers, "1.0") + body)

    assert list(statuses(client)) == [413]


@pytest.mark.parametrize("chunked", [False, True])
def test_a_providers_signed_body_is_read_beside_an_offer(stack, browser, chunked):
    delivery = STRIPE.sign(payment_intent())
    body = iter([delivery.body]) if chunked else delivery.body

    response = browser.post(stack.url + delivery.path, body, headers={**delivery.headers, **H2C})

    assert response.status_code == 200


def test_an_admin_form_is_read_beside_an_offer(stack, browser):
    login = f"{stack.url}/admin/login/?next=/admin/"
    form = form_of(browser.get(login)) | {"username": "ada", "password": "open sesame"}

    assert browser.post(login, form, headers=H2C).url == f"{stack.url}/admin/"


@pytest.mark.parametrize("chunked", [False, True])
def test_a_form_that_is_too_long_is_not_run_with_its_first_fields(stack, browser, chunked):
    login = f"{stack.url}/admin/login/"
    form = form_of(browser.get(login)) | {"username": "ada", "password": "open sesame"}
    upload = requests.Request("POST", login, data=form, files={"a": b"x" * 4_000_000}).prepare()

    response = browser.post(
        login,
        iter([upload.body]) if chunked else upload.body,
        headers={"Content-Type": upload.headers["Content-Type"]},
    )

    assert (response.status_code, response.json()["field"]) == (413, "body")
    assert "staff_session" not in browser.cookies


def test_a_portal_form_is_read_beside_an_offer(stack, browser):
    merchant = stack.platform.create_merchant()
    link = stack.platform.post(f"/merchants/{merchant.id}/portal-links")["url"]
    browser.post(link, form_of(browser.get(link)) | {"link": link}, headers=H2C)
    endpoint = merchant.create_endpoint("https://shop.example/hook")
    rotate = link.partition("enter/")[0] + f"endpoints/{endpoint['id']}/rotate/"
    form = form_of(browser.get(rotate)) | {"overlap_seconds": 0}

    response = browser.post(rotate, form, headers=H2C)

    assert (response.status_code, "whsec_" in response.text) == (201, True)
