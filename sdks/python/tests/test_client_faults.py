"""The client when the network or the service misbehaves. The service's suite tests the rest."""

import json
import pickle
import threading
from datetime import datetime
from decimal import Decimal

import pytest

pytest.importorskip("requests")

from payment_webhooks import client
from payment_webhooks.client import MerchantClient, PlatformClient, _transport

KEY = "whmk_0123456789"
HANG_UP = None


def reply(status=200, body=None, **headers):
    return status, {"Content-Type": "application/json", **headers}, json.dumps(body).encode()


def problem(status, **headers):
    return reply(status, {"detail": "No.", "field": "url"}, **headers)


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr(_transport.time, "sleep", waits.append)
    return waits


@pytest.fixture
def seen():
    return []


@pytest.fixture
def script(serve, seen):
    def script(*answers):
        def handle(request, body):
            seen.append((request.path, request.headers, body))
            return answers[min(len(seen), len(answers)) - 1]

        return serve(handle)

    return script


def test_a_publish_is_retried_under_one_idempotency_key(script, seen):
    platform = PlatformClient(KEY, script(HANG_UP, problem(503), reply(202, {"id": "e"})))

    for _ in range(2):
        assert platform.publish_event("m", "t", {"fee": Decimal("10.10")}) == {"id": "e"}

    first, second, third, next_call = [headers["Idempotency-Key"] for _, headers, _ in seen]
    assert first == second == third != next_call
    assert b'{"fee":10.10}' in seen[0][2]


@pytest.mark.parametrize("fault", [HANG_UP, problem(503)])
def test_any_post_is_retried_under_one_idempotency_key(script, seen, fault):
    with pytest.raises((client.UnreachableError, client.ServerError)) as raised:
        MerchantClient(KEY, script(fault)).rotate_secret("e", overlap_seconds=0)

    [key] = {headers["Idempotency-Key"] for _, headers, _ in seen}
    assert (len(seen), len(key)) == (4, 36)
    assert getattr(raised.value, "maybe_done", True)


def test_any_call_is_retried_if_it_never_left(closed_url, waits):
    with pytest.raises(client.UnreachableError, match="Connection refused") as raised:
        MerchantClient(KEY, closed_url).rotate_secret("e")

    assert (len(waits), raised.value.maybe_done) == (3, False)


def test_a_short_retry_after_is_honoured_and_a_long_one_is_raised(script, waits):
    limited = [problem(429, **{"Retry-After": seconds}) for seconds in ("2", "55")]

    with pytest.raises(client.RateLimitedError) as raised:
        MerchantClient(KEY, script(*limited)).redeliver_event("e")

    assert (waits, raised.value.retry_after) == ([2], 55)


def test_a_delete_whose_answer_was_lost_succeeds(script):
    merchant = MerchantClient(KEY, script(HANG_UP, problem(404)))

    merchant.delete_endpoint("e")
    with pytest.raises(client.NotFoundError):
        merchant.delete_endpoint("e")


def test_a_silent_service_times_out(serve):
    done = threading.Event()
    url = serve(lambda *_: done.wait(30) and None)
    with pytest.raises(client.UnreachableError, match="timed out"):
        MerchantClient(KEY, url, timeout=0.05, retries=0).get_event("e")
    done.set()


def test_a_refusal_is_not_retried_and_survives_a_task_queue(script, seen):
    with pytest.raises(client.ApiError) as raised:
        MerchantClient(KEY, script(problem(400))).get_event("e")

    copy = pickle.loads(pickle.dumps(raised.value))  # noqa: S301
    assert (str(copy), copy.status, copy.field, len(seen)) == ("No.", 400, "url", 1)


def test_the_key_goes_to_no_other_address(script, serve, seen):
    leaked = []
    other = serve(lambda request, _: leaked.append(request.path))
    page = reply(body={"results": [1], "next": f"{other}/events?cursor=abc"})

    with pytest.raises(client.ApiError, match="Check the URL"):
        list(MerchantClient(KEY, script(page, (302, {"Location": other}, b""))).list_events())

    assert seen[1][0].endswith("cursor=abc")
    assert not leaked


def test_a_netrc_file_does_not_replace_the_key(script, seen, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login a password b")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))

    MerchantClient(f' "{KEY}"\n', script(reply()) + "/docs/ ").get_event("e")

    assert seen[0][0] == "/v1/merchants/webhooks/events/e"
    assert seen[0][1]["Authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("key", "url", "cause"),
    [
        ("", "https://a.example", "no API key"),
        ("whsec_abc", "https://a.example", "signing secret"),
        (f"{KEY}\nx", "https://a.example", "stray"),
        (KEY, "", "address"),
        (KEY, "a.example", "address"),
        (KEY, "https://[", "address"),
        (KEY, "http://a.example", "Use https"),
    ],
)
def test_unusable_settings_are_refused_at_once(key, url, cause):
    with pytest.raises(client.ConfigurationError, match=cause) as raised:
        MerchantClient(key, url)
    assert KEY not in str(raised.value)


def test_arguments_that_would_change_a_calls_meaning_are_refused(script, seen):
    platform = PlatformClient(KEY, url := script(reply()))
    for call, cause in [
        (lambda: platform.revoke_merchant_key("..", "k"), "not an id"),
        (lambda: platform.get_merchant(""), "not an id"),
        (lambda: platform.publish_event("m", "t", client.RawJson('{},"merchant":"x"')), "Extra"),
        (lambda: MerchantClient(KEY, url).read_feed(since=datetime(2026, 1, 1)), "time zone"),  # noqa: DTZ001
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
    assert not seen
