import base64

import pytest

from tests import dump
from webhooks.keys import credentials
from webhooks.models import Endpoint

pytestmark = pytest.mark.usefixtures("merchant")


def export(*urls, headers=""):
    rows = (f'acme,,,"{url}",secret-of-the-first,{headers}' for url in urls)
    return "\n".join(["merchant,name,email,url,secret,headers", *rows])


def basic(login):
    return f"Basic {base64.b64encode(login.encode()).decode()}"


def test_the_receiver_gets_the_login_and_it_is_stored_nowhere_in_clear(
    run, receiver, loopback, publish, dispatch
):
    file = export(receiver.url().replace("//", "//shop:secret-of-login@"), headers="X-Team: pay")

    assert "Created 0 merchants and 1 endpoint." in run(file)
    publish()
    dispatch()

    [request] = receiver.requests
    assert request.headers["Authorization"] == basic("shop:secret-of-login")
    assert request.headers["X-Team"] == "pay"
    assert Endpoint.objects.get().url == receiver.url()
    assert dump.holding("X-Team")
    assert not dump.holding("secret-of-login")
    assert not dump.holding(basic("shop:secret-of-login").split()[1])
    assert "Already there: 1." in run(file)
    assert "it has other headers" in run(file.replace("of-login", "of-another"))


@pytest.mark.parametrize(
    ("typed", "url", "login"),
    [
        ("HTTPS://Shop:Pass@A.example/hook", "https://a.example/hook", "Shop:Pass"),
        ("https://me%40shop:p%2F%3A%C3%A9@a.example", "https://a.example", "me@shop:p/:é"),
        ("https://me@shop:p@s:[é] 5%@a.example", "https://a.example", "me@shop:p@s:[é] 5%"),
        ("https://key@a.example:8443/?to=a@b", "https://a.example:8443/?to=a@b", "key:"),
        ("https://:a+b@a.example", "https://a.example", ":a+b"),
    ],
)
def test_a_login_is_read_as_http_clients_read_it(run, typed, url, login):
    run(export(typed))

    endpoint = Endpoint.objects.get()
    assert endpoint.url == url
    assert credentials.headers_of(endpoint) == {"Authorization": basic(login)}


@pytest.mark.parametrize("url", ["https://:@a.example/", "https://a.example:8443/to/a@b.example"])
def test_a_url_with_an_at_sign_and_no_login_gets_no_header(run, url):
    run(export(url))

    assert Endpoint.objects.get().header_names == []


@pytest.mark.parametrize(
    ("url", "headers", "reason"),
    [
        ("https://shop:secret-of/x@a.example", "", "%2F"),
        ("https://shop:123#secret-of@a.example", "", "%23"),
        ("https://a.example\\secret-of@b.example", "", "%5C"),
        ("https://a%3Ab:secret-of@a.example", "", "colon in its user name"),
        ("https://shop:****@a.example", "", "masked"),
        ("https://shop:secret-of@a.example", "authorization: Bearer x", "Remove one"),
        ("http://shop:secret-of@a.example", "", "must start with https"),
        ("https://shop:secret-of@a.example?token=1", "", "named 'token'"),
    ],
)
def test_a_login_that_is_in_doubt_is_refused_and_not_printed(run, url, headers, reason):
    report = run(export(url, headers=headers))

    assert report.startswith("Line 2: url: ")
    assert reason in report
    assert not Endpoint.objects.exists()


def test_two_rows_of_one_endpoint_must_have_the_same_login(run):
    report = run(export("https://a:1@a.example", "https://b:2@a.example"))

    assert "Line 3: headers: differs from line 2" in report
    assert not Endpoint.objects.exists()
