"""What a plain WSGI server, such as runserver, hands to Django."""

from io import BytesIO

import pytest


@pytest.mark.parametrize(
    "path", ["/v1/platform/merchants", "/v1/inbound/stripe", "/admin/login/", "/portal/enter/"]
)
@pytest.mark.parametrize(
    ("framing", "refusal"),
    [
        ({"CONTENT_LENGTH": "20"}, (400, "body")),
        ({"CONTENT_LENGTH": "", "HTTP_TRANSFER_ENCODING": "chunked"}, (411, "Content-Length")),
    ],
)
def test_a_body_that_was_announced_and_cannot_be_read_is_refused(client, path, framing, refusal):
    response = client.generic("POST", path, **framing, **{"wsgi.input": BytesIO(b"{}")})

    assert (response.status_code, response.json()["field"]) == refusal
