"""`audit` against receivers that each have one flaw."""

import base64
import hmac
import json
import threading
import time

import pytest

pytest.importorskip("requests")
testing = pytest.importorskip("click.testing")

from payment_webhooks.cli import courier, pwh  # noqa: E402

SECRET = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="
FORGERIES = ["altered", "stale", "future", "unsigned", "wrong secret", "swapped id"]


class Receiver:
    def __init__(self, flaw=None, refusal=400):
        self.flaw, self.refusal, self.events = flaw, refusal, []

    def __call__(self, request, body):
        event, seen = json.loads(body), [event["id"] for event in self.events]
        self.events.append(event)
        if not self.verifies(request.headers, body, event):
            return self.refusal
        return 409 if self.flaw == "refuses duplicates" and event["id"] in seen else 204

    def verifies(self, headers, body, event):
        flaw, t = self.flaw, headers["X-Webhook-Timestamp"]
        if flaw == "checks nothing":
            return True
        if "X-Webhook-Signature" not in headers:
            return flaw == "checks only if signed"
        sent = headers["X-Webhook-Signature"].split(",v1=")[1:]
        sent = {"reads the first v1": sent[:1], "reads the last v1": sent[-1:]}.get(flaw, sent)
        if flaw == "re-serialises":
            body = json.dumps(event, separators=(",", ":")).encode()
        digest = hmac.digest(SECRET.encode(), f"t={t}.".encode() + body, "sha256").hex()
        age = time.time() - int(t)
        age = {"ignores the time": 0, "forgets the future": age}.get(flaw, abs(age))
        return (
            (digest in sent or flaw == "never compares")
            and age <= 300
            and (headers["X-Webhook-Id"] == event["id"] or flaw == "trusts the id header")
        )


def run(url, *options, secret=SECRET):
    arguments = ["audit", url, "--secret", secret, *options]
    return testing.CliRunner().invoke(pwh, arguments, catch_exceptions=False)


def findings(url, **options):
    result = run(url, "--json", **options)
    checks = json.loads(result.stdout)["checks"]
    return result.exit_code, {one["check"]: one["finding"] for one in checks if one["finding"]}


def test_a_sound_receiver_passes_and_sees_only_tests(serve):
    receiver = Receiver()

    assert findings(serve(receiver)) == (0, {})
    assert [event["test"] for event in receiver.events] == [True] * 11
    assert len({event["id"] for event in receiver.events}) == 10


@pytest.mark.parametrize(
    ("flaw", "finding", "checks"),
    [
        ("checks nothing", "accepted", FORGERIES),
        ("checks only if signed", "accepted", ["unsigned"]),
        ("never compares", "accepted", ["altered", "wrong secret"]),
        ("ignores the time", "accepted", ["stale", "future"]),
        ("forgets the future", "accepted", ["future"]),
        ("trusts the id header", "accepted", ["swapped id"]),
        ("re-serialises", "refused", ["exact bytes"]),
        ("refuses duplicates", "refused", ["duplicate"]),
        ("reads the first v1", "refused", ["two signatures, yours last"]),
        ("reads the last v1", "refused", ["two signatures, yours first"]),
    ],
)
def test_each_flaw_is_reported_and_nothing_else(serve, flaw, finding, checks):
    assert findings(serve(Receiver(flaw))) == (1, dict.fromkeys(checks, f"wrongly {finding}"))


@pytest.mark.parametrize("status", [401, 500])
def test_refusing_with_the_wrong_status_is_a_warning(serve, status):
    warnings = dict.fromkeys(FORGERIES, f"refused with {status}")

    assert findings(serve(Receiver(refusal=status))) == (0, warnings)


def test_a_receiver_that_refuses_everything_passes_nothing(serve):
    result = run(serve(lambda *_: 400))

    assert result.exit_code == 1
    assert "PASS" not in result.stdout
    assert "Refusals prove nothing" in result.stdout


def test_a_redirect_is_not_followed(serve):
    elsewhere = Receiver()
    redirect = (307, {"Location": serve(elsewhere)}, b"")

    assert "Redirects are never followed" in run(serve(lambda *_: redirect)).stdout
    assert not elsewhere.events


def test_a_receiver_that_is_not_running_is_named_as_the_cause(closed_url):
    result = run(closed_url.removeprefix("http://"))

    assert (result.exit_code, "Connection refused" in result.stdout) == (1, True)


def test_a_dripping_answer_is_cut_off(serve, monkeypatch):
    monkeypatch.setattr(courier, "ATTEMPT_SECONDS", 0.2)
    done = threading.Event()

    def drip(request, body):
        request.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
        while not done.wait(0.02):
            request.wfile.write(b".")

    try:
        assert findings(serve(drip)) == (1, {"valid": "no answer"})
    finally:
        done.set()


@pytest.mark.parametrize("secret", ["whsec_", "whsec_é", "whmk_an_api_key"])
def test_what_cannot_be_a_secret_is_refused_before_anything_is_sent(serve, secret):
    receiver = Receiver()

    assert run(serve(receiver), secret=secret).exit_code == 2
    assert not receiver.events


@pytest.mark.parametrize(
    ("secret", "key"),
    [
        (SECRET[6:], bytes(range(32))),
        (SECRET[:-1], bytes(range(32))),
        ("the-secret-that-they-have", b"the-secret-that-they-have"),
    ],
)
def test_a_secret_from_another_system_signs_as_the_service_does(serve, secret, key):
    signatures = []

    def receiver(request, body):
        signed = "{webhook-id}.{webhook-timestamp}.".format_map(request.headers).encode() + body
        expected = base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
        signatures.append((request.headers["webhook-signature"], f"v1,{expected}"))
        return 204

    run(serve(receiver), secret=secret)

    sent, expected = signatures[0]
    assert sent == expected
