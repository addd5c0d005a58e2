"""What a receiver can answer, and what is made of it."""

import gzip
from datetime import timedelta
from email.utils import format_datetime

import pytest
from django.utils import timezone

from testbed import Answer, Close, Drip, Endless, Hang, Raw
from tests.steps import attempts
from webhooks.dispatch import recorder
from webhooks.models import Delivery


def test_an_attempt_keeps_the_request_as_sent_and_each_phase(answered, receiver):
    attempt = answered(Answer(200, {"X-Request-Id": "7"}, b"thanks"))

    [request] = receiver.requests
    sent = {k: v for k, v in request.headers.items() if k not in ("Host", "Content-Length")}
    assert attempt.sent_headers == sent
    assert request.tls_version == "TLSv1.3"
    assert (attempt.received_headers["X-Request-Id"], attempt.response_excerpt) == ("7", "thanks")
    assert attempt.dns_ms == 0
    assert min(attempt.connect_ms, attempt.tls_ms, attempt.first_byte_ms) > 0
    assert attempt.delivery.status == "DELIVERED"


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (204, 204),
        (299, 299),
        (Raw(b"HTTP/1.0 200 OK\r\n\r\nno length"), 200),
        (Raw(b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 202 OK\r\n\r\n"), 202),
        (Raw(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\ncut short"), 200),
        (Raw(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nnot a chunk\r\n"), 200),
        (Endless(200), 200),
    ],
)
def test_any_2xx_is_delivered_whatever_its_body_does(answered, receiver, reply, status):
    attempt = answered(reply)

    assert (attempt.status_code, attempt.error) == (status, None)
    assert attempt.delivery.status == "DELIVERED"
    assert len(receiver.requests) == 1


UNTIDY = {
    "no colon": b"no colon here\r\n\r\n",
    "no colon, later": b"Server: shop\r\nno colon here\r\nContent-Length: 0\r\n\r\n",
    "a NUL": b"X-Odd: a\0b\r\n\r\n",
    "a bad length": b"Content-Length: many\r\n\r\n",
    "an unknown encoding": b"Transfer-Encoding: odd\r\n\r\n",
    "a header like a status line": b"HTTP/1.1 100: x\r\n\r\n",
    "too long": b"X-Long: " + b"x" * 400_000 + b"\r\n\r\n",
    "no end": b"Server: shop\r\n",
    "none": b"",
}


@pytest.mark.parametrize("flaw", UNTIDY)
@pytest.mark.parametrize(("status", "result"), [(200, "DELIVERED"), (410, "DEAD")])
def test_a_clear_status_stands_whatever_its_headers_are(answered, receiver, flaw, status, result):
    attempt = answered(Raw(b"HTTP/1.1 %d Scripted\r\n%s" % (status, UNTIDY[flaw])))

    assert (attempt.status_code, attempt.delivery.status) == (status, result)
    assert len(receiver.requests) == 1


def test_a_receiver_that_insists_on_accept_is_delivered_to(answered):
    assert answered(lambda request: 200 if request.headers.get("Accept") == "*/*" else 406).ok


def test_an_endpoints_own_accept_replaces_ours(make_endpoint, receiver, publish, dispatch):
    make_endpoint(headers={"accept": "application/json"})
    publish()

    dispatch()

    assert receiver.requests[0].headers["Accept"] == "application/json"
    assert "*/*" not in attempts()[0].request_headers


@pytest.mark.parametrize(
    ("status", "result"),
    [(401, "DEAD"), (404, "DEAD"), (410, "DEAD"), (400, "PENDING"), (503, "PENDING")],
)
def test_the_status_decides_between_a_retry_and_a_dead_letter(answered, status, result):
    attempt = answered(status)

    assert attempt.delivery.status == result
    assert f"answered {status}" in attempt.error


@pytest.mark.parametrize(
    "reply",
    [
        Close(),
        Raw(b"SSH-2.0-OpenSSH\r\n"),
        Raw(b"HTTP/1.1 100 Continue\r\n\r\n"),
        Raw(b"HTTP/1.1 20"),
        Raw(b"HTTP/1.1 2000 OK\r\n\r\n"),
        Raw(b"HTTP/1.1 fine\r\n\r\n"),
    ],
)
def test_no_http_answer_is_a_connection_failure(answered, reply):
    attempt = answered(reply)

    assert (attempt.outcome, attempt.status_code) == ("connection", None)
    assert attempt.delivery.status == "PENDING"


def test_bytes_that_are_not_text_spoil_nothing_in_their_batch(
    endpoint, receiver, publish, dispatch
):
    odd = [Answer(200, {"X-Odd": "\xff"}, body) for body in (b"ok\x00", b"\x1f\x8b\xff")]
    receiver.answer(*odd, 200)
    for _ in range(4):
        publish()

    dispatch()

    assert Delivery.objects.filter(status="DELIVERED").count() == len(receiver.requests) == 4
    excerpts = {attempt.response_excerpt for attempt in attempts()}
    assert excerpts == {"", "ok\ufffd", "\x1f\ufffd\ufffd"}


def test_a_body_whose_base64_spells_null_is_recorded_like_any_other(
    endpoint, receiver, publish, dispatch, monkeypatch
):
    bodies = [b"\x9e\xe9e", b"ok"]
    receiver.answer(*[Answer(200, body=body) for body in bodies])
    publish()
    publish()

    # One batch must hold both answers.
    monkeypatch.setattr(recorder, "GATHER_SECONDS", 0.5)
    dispatch()

    assert Delivery.objects.filter(status="DELIVERED").count() == 2
    assert {bytes(attempt.response_body) for attempt in attempts()} == set(bodies)


def test_a_failure_keeps_16_kib_of_an_endless_body(answered):
    attempt = answered(Endless(500))

    assert (attempt.status_code, len(attempt.response_body)) == (500, 16 * 1024)


def test_a_failure_keeps_16_kib_of_its_headers(answered):
    attempt = answered(Answer(500, {f"X-{n}": "x" * 1000 for n in range(40)}))

    assert (attempt.status_code, len(attempt.response_headers)) == (500, 16 * 1024)


def test_a_gzip_bomb_is_not_inflated(answered):
    bomb = gzip.compress(bytes(10_000_000))

    attempt = answered(Answer(500, {"Content-Encoding": "gzip"}, bomb))

    assert bytes(attempt.response_body) == bomb


def test_whatever_is_slow_is_cut_at_five_seconds_and_delays_nobody_else(
    make_endpoint, receiver, names, publish, dispatch
):
    receiver.answer(Hang(), path="/hang")
    receiver.answer(Drip(b"HTTP/1.1 200 OK\r\nX-Drip: "), path="/headers")
    receiver.answer(Drip(b"HTTP/1.1 500 Oops\r\n\r\n"), path="/failed-body")
    receiver.answer(Drip(b"HTTP/1.1 200 OK\r\n\r\n"), path="/body")
    paths = ["/hang", "/headers", "/failed-body", "/body"]
    names.update({"slow.test": None, "localhost": ["127.0.0.1"]})
    slow = [make_endpoint(receiver.url(path)) for path in paths]
    slow.append(make_endpoint(receiver.url(host="slow.test")))
    healthy = make_endpoint(receiver.url(host="localhost"))
    publish()

    dispatch()

    failures = [attempt for endpoint in slow for attempt in attempts(endpoint=endpoint)]
    assert [a.outcome for a in failures] == [
        "timeout",
        "timeout",
        "server_error",
        "delivered",
        "dns",
    ]
    assert "waiting for the answer" in failures[0].error
    assert min(attempt.duration_ms for attempt in failures) >= 4990
    assert attempts(endpoint=healthy, status="DELIVERED")[0].finished_at < failures[-1].finished_at


def test_a_redirect_is_shown_and_not_followed(answered, receiver):
    receiver.answer(200, path="/moved")

    attempt = answered(Answer(302, {"Location": receiver.url("/moved")}))

    assert attempt.outcome == "redirect"
    assert receiver.url("/moved") in attempt.error
    assert receiver.received("/moved") == []


def test_cookies_are_not_kept(endpoint, receiver, publish, dispatch):
    receiver.answer(Answer(200, {"Set-Cookie": "visitor=1"}))
    for _ in range(2):
        publish()
        dispatch()

    assert "Cookie" not in receiver.requests[1].headers


@pytest.mark.parametrize(
    ("header", "least", "most"),
    [
        ("600", 600, 600),
        ("119.75", 119.75, 119.75),
        ("nan", 13.5, 15),
        ("3", 13.5, 15),
        ("-5", 13.5, 15),
        ("soon", 13.5, 15),
        ("99999999", 86_390, 86_400),
        (lambda: format_datetime(timezone.now() + timedelta(hours=1), usegmt=True), 3500, 3600),
    ],
)
def test_retry_after_lengthens_the_wait_or_is_ignored(answered, header, least, most):
    attempt = answered(Answer(503, {"retry-after": header() if callable(header) else header}))

    assert least <= (attempt.delivery.due_at - attempt.finished_at).total_seconds() <= most


@pytest.mark.parametrize(
    "headers",
    [
        b"X-Long: %s\r\nRetry-After: 119\r\n" % (b"x" * 40_000),
        b"X-Long: %s\r\nRetry-After: 119\r\n" % (b"x" * (16 * 1024 - 25)),
        b"Retry-After: 119\r\nno colon here\r\n",
        b"Retry-After : 119\r\n",
        b"Retry-After:\r\n 119\r\n",
    ],
    ids=["past what we keep", "across its end", "before a bad line", "spaced", "folded"],
)
def test_retry_after_is_honoured_wherever_it_stands(answered, headers):
    attempt = answered(Raw(b"HTTP/1.1 503 Busy\r\n%s\r\n" % headers))

    assert attempt.delivery.due_at - attempt.finished_at == timedelta(seconds=119)
    assert len(attempt.response_headers) <= 16 * 1024
