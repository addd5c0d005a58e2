import http.client
import socket

import pytest

pytestmark = pytest.mark.acceptance


@pytest.fixture
def stack(open_embedded_stack):
    with open_embedded_stack() as stack:
        yield stack


def test_a_port_in_use_is_named(stack):
    port = stack.environment["PORT"]
    with socket.create_server(("127.0.0.1", int(port))):
        web = stack.add("web", wait=False)
        assert web.wait() == 1
    assert f"Port {port} is in use" in web.log()
    assert "Traceback" not in web.log()


def test_a_malformed_request_is_logged_without_its_query_or_headers(stack):
    stack.start("web", release=False)
    for request in (
        b"GET /healthz?order=private-text HTTP/one\r\n\r\n",
        b"GET /healthz?order=some private-text HTTP/1.1\r\n\r\n",
        b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nAuthorization Bearer private-text\r\n\r\n",
        b"CONNECT /private-text HTTP/1.1\r\nHost: localhost\r\n\r\n",
    ):
        with socket.create_connection(("127.0.0.1", int(stack.environment["PORT"]))) as client:
            client.sendall(request)
            assert client.recv(100).startswith(b"HTTP/1.1 400")
    assert stack["web"].log().count("Invalid HTTP request") == 4
    assert "private-text" not in stack["web"].log()


def test_web_serves_static_files_and_writes_only_in_the_data_folder(stack, tmp_path):
    web = stack.add("web", HOME=str(tmp_path))
    client = http.client.HTTPConnection("127.0.0.1", int(stack.environment["PORT"]))
    client.request("GET", "/static/admin/css/base.css")
    assert client.getresponse().status == 200
    client.close()
    assert web.stop() == 0
    assert list(tmp_path.iterdir()) == []
