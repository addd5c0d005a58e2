"""What only a real web server shows: chunked bodies, and bodies that are refused unread."""

import json
from contextlib import closing
from http.client import HTTPConnection

import pytest


@pytest.fixture(scope="module")
def stack(open_embedded_stack):
    with open_embedded_stack() as stack:
        stack.start("web", release=False)
        yield stack


def test_a_chunked_body_is_read(stack):
    body = json.dumps(stack.platform.create_merchant().event()).encode()

    response = stack.platform.request("POST", "/events", data=iter([body[:9], body[9:]]))

    assert "Transfer-Encoding" in response.request.headers
    assert response.status_code == 202


@pytest.fixture
def post(stack):
    """Like most clients, this reads nothing until it has sent everything."""
    with closing(HTTPConnection(stack.url.removeprefix("http://"), timeout=30)) as connection:

        def post(path, body, headers=()):
            headers = {"Authorization": f"Bearer {stack.platform.key}", **dict(headers)}
            connection.request("POST", f"/v1/platform{path}", body, headers)
            response = connection.getresponse()
            return response.status, json.load(response).get("field")

        yield post


@pytest.mark.parametrize("chunked", [False, True])
def test_a_client_that_sends_too_much_reads_the_refusal_and_can_carry_on(post, chunked):
    body = b" " * (24 << 20)

    assert post("/events/batch", iter([body]) if chunked else body) == (413, "body")
    assert post("/events/batch", b'{"events": []}') == (202, None)


def test_a_declared_length_past_the_limit_is_refused_before_the_body_is_sent(post):
    assert post("/events", None, {"Content-Length": str(10**9)}) == (413, "body")


def test_a_wrongly_chunked_body_is_refused(post):
    assert post("/events", b"{}\r\n\r\n", {"Transfer-Encoding": "chunked"}) == (400, "body")
