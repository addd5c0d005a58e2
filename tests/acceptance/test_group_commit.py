"""Single events from many callers at once, against the real web process."""

from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest

from testbed import payment
from tests.acceptance.faults import key_held


@pytest.fixture
def callers():
    with ThreadPoolExecutor(32) as pool:
        yield pool


def post(stack, body, path="/events"):
    return stack.platform.request("POST", path, json=body)


def test_callers_share_commits_and_each_gets_its_own_answer(stack, merchant, receiver, callers):
    merchant.create_endpoint(receiver.url())
    events = [merchant.event(data=payment(amount=n if n % 4 else "bad")) for n in range(32)]

    with stack.slow_commits(0.3):
        answers = list(callers.map(lambda event: post(stack, event), events))

    assert [each.status_code for each in answers] == [400, 202, 202, 202] * 8
    amounts = {each.json()["id"]: n for n, each in enumerate(answers) if n % 4}
    assert {r.event_id: r.json()["data"]["amount"] for r in receiver.wait_for(24)} == amounts
    commits = "SELECT count(DISTINCT xmin::text) FROM webhooks_event WHERE merchant_id = %s"
    assert stack.query(commits, [merchant.id])[0][0] < 12


def test_a_revoked_key_is_refused_at_its_next_publish(stack, merchant):
    key = stack.manage("create_platform_key", merchant.id).strip()
    caller = type(stack.platform)(stack.url, key)
    caller.post("/events", **merchant.event())
    [listed] = [each for each in stack.platform.all("/keys") if each["name"] == merchant.id]

    stack.platform.call("DELETE", f"/keys/{listed['id']}")

    for _ in range(2):
        assert caller.request("POST", "/events", json=merchant.event()).status_code == 401
    assert len(merchant.all("/events")) == 1


def test_a_changed_endpoint_applies_to_the_next_publish(stack, merchant, receiver):
    endpoint = merchant.create_endpoint(receiver.url())
    assert post(stack, merchant.event()).json()["deliveries"] == 1

    merchant.patch(f"/endpoints/{endpoint['id']}", events=["payment.failed"])

    assert post(stack, merchant.event()).json()["deliveries"] == 0


def test_a_wait_for_one_key_holds_up_no_other_call(stack, merchant, callers):
    contested = merchant.event(idempotency_key="contested")
    with key_held(stack, contested):
        blocked = callers.submit(post, stack, contested)
        others = callers.map(lambda _: post(stack, merchant.event()).status_code, range(20))

        assert set(others) == {202}
        assert len(merchant.all("/events")) == 20
        assert not blocked.done() or blocked.result().status_code == 503

    assert post(stack, contested).status_code in (200, 202)
    assert len(merchant.all("/events")) == 21


def test_overload_is_a_503_that_stores_nothing_and_passes(stack, merchant, callers):
    batch = {"events": [merchant.event()] * 500}

    with stack.slow_commits(1):
        calls = [callers.submit(post, stack, batch, "/events/batch") for _ in range(12)]
        refused = next(c.result() for c in as_completed(calls) if c.result().status_code != 202)

    assert (refused.status_code, "Retry-After" in refused.headers) == (503, True)
    assert "all that we can" in refused.json()["detail"]
    statuses = [call.result().status_code for call in calls]
    count = "SELECT count(*) FROM webhooks_event WHERE merchant_id = %s"
    assert stack.query(count, [merchant.id]) == [(500 * statuses.count(202),)]
    assert post(stack, merchant.event()).status_code == 202
