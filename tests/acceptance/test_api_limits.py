import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from testbed import Answer, Client, Redis, free_port, wait_until
from tests.acceptance.long_attempts import ATTEMPT_SECONDS, lengthen_attempts


@pytest.fixture(scope="module")
def own_redis():
    with Redis() as server:
        yield server


@pytest.fixture(scope="module")
def two_webs(open_stack, own_redis):
    """Two web servers of one process each, so that a test can choose the process."""
    with open_stack(
        own_redis,
        WEB_CONCURRENCY="1",
        WEBHOOKS_API_RATE_PER_SECOND="3",
        WEBHOOKS_API_REPLAY_RATE_PER_MINUTE="1",
    ) as stack:
        port = free_port()
        stack.other_url = f"http://127.0.0.1:{port}"
        for web in [stack.add("web", wait=False), stack.add("web", wait=False, PORT=str(port))]:
            stack.wait_ready(web)
        yield stack


def through_the_other_web(stack, merchant):
    return Client(merchant.base.replace(stack.url, stack.other_url), merchant.key)


def test_the_request_limit_is_shared_between_web_processes(two_webs):
    def first_call_to_the_other_is_refused():
        merchant = two_webs.platform.create_merchant()
        assert merchant.request("GET", "/endpoints").status_code == 200
        wait_until(lambda: merchant.request("GET", "/endpoints").status_code == 429, interval=0)
        answer = through_the_other_web(two_webs, merchant).request("GET", "/endpoints")
        return [answer] if answer.status_code == 429 else None

    # The allowance may refill between two calls, so try again with a new merchant. A process that
    # counted alone would never refuse the first call that it sees.
    [refusal] = wait_until(first_call_to_the_other_is_refused)

    assert int(refusal.headers["Retry-After"]) >= 1
    assert refusal.headers["Content-Type"] == "application/problem+json"


def test_the_replay_limit_is_shared_between_web_processes(two_webs, receiver):
    def second_call_is_refused():
        merchant = two_webs.platform.create_merchant()
        merchant.create_endpoint(receiver.url(f"/{merchant.id}"))
        assert merchant.post("/verify")["ok"]
        answer = through_the_other_web(two_webs, merchant).request("POST", "/verify", json={})
        return answer.status_code == 429 and merchant

    merchant = wait_until(second_call_is_refused)  # again if a new minute began in between

    assert len(receiver.received(f"/{merchant.id}")) == 1


@pytest.mark.parametrize(("fault", "repair"), [("kill", "start"), ("freeze", "thaw")])
def test_the_api_works_while_redis_is_away(two_webs, own_redis, receiver, fault, repair):
    merchant = two_webs.platform.create_merchant()
    getattr(own_redis, fault)()
    try:
        merchant.create_endpoint(receiver.url())
        event_id = merchant.publish()
        assert [delivery["event_id"] for delivery in merchant.deliveries()] == [event_id]
    finally:
        getattr(own_redis, repair)()


@pytest.fixture
def patient_web(open_stack, redis_server):
    with open_stack(redis_server) as stack:
        lengthen_attempts(stack, "web")
        stack.add("web")
        yield stack


def test_calls_that_wait_on_merchants_do_not_starve_publishing(patient_web, receiver):
    stack, gate = patient_web, threading.Event()
    merchant = stack.platform.create_merchant()
    receiver.answer(Answer(gate=gate))
    slow_merchants = [stack.platform.create_merchant() for _ in range(8)]
    endpoints = {slow: slow.create_endpoint(receiver.url())["id"] for slow in slow_merchants}

    def send_sample(slow):
        path = f"/endpoints/{endpoints[slow]}/test"
        body = {"event_type": "payment.captured"}
        return slow.request("POST", path, json=body, timeout=ATTEMPT_SECONDS)

    # More calls than the web processes have threads.
    with ThreadPoolExecutor(64) as pool:
        calls = [pool.submit(send_sample, slow) for slow in slow_merchants * 8]
        wait_until(
            lambda: len(receiver.requests) + sum(call.done() for call in calls) >= len(calls),
            "each call to be waiting or turned away",
        )
        for _ in range(4):
            merchant.publish()
        gate.set()
        answers = [call.result() for call in calls]

    # Had publishing needed a waiting call's thread, that call would have had to time out first.
    admitted = [answer.json() for answer in answers if answer.status_code == 200]
    assert admitted
    assert all(sample["ok"] for sample in admitted)
    for refusal in (answer for answer in answers if answer.status_code != 200):
        assert refusal.status_code == 429
        assert "Retry-After" in refusal.headers
