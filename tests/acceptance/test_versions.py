"""A whole migration, and a filter, through the Procfile's processes."""

import time
from datetime import UTC, datetime, timedelta

import pytest
from celery import Celery

from testbed import Redis, wait_until
from tests.acceptance.deliveries import wait_for_count
from tests.captures import BOTH, TYPE, V1, V2, predicate, second, seen
from tests.steps import signed_with

OPERATORS = "versions-on-call@platform.example"


@pytest.fixture(scope="module")
def broker():
    with Redis() as server:
        yield server


@pytest.fixture(scope="module")
def stack(open_stack, broker, mail_server):
    """One of its own, since the catalogue is everyone's."""
    with open_stack(
        broker,
        EMAIL_URL=mail_server.url,
        WEBHOOKS_OPS_EMAILS=OPERATORS,
        WEBHOOKS_RETRY_DELAYS="0.2",
        WEBHOOKS_STALL_SECONDS="12",
        WEBHOOKS_SUNSET_NOTICE_DAYS="0",
    ) as stack:
        stack.query("UPDATE django_celery_beat_intervalschedule SET every = 1 WHERE every = 10")
        stack.start(release=False)
        yield stack


def test_a_filter_holds_for_new_held_and_recovered_events_and_samples(merchant, receiver):
    dollars = V1 | {"currency": "USD"}
    since = datetime.now(UTC).isoformat()

    def publish_both():
        for data in (V1, dollars):
            merchant.publish(type="payment.failed", data=data)

    publish_both()
    filters = [predicate("currency", "in", ["USD"])]
    path = f"/endpoints/{merchant.create_endpoint(receiver.url(), filters=filters)['id']}"
    assert merchant.post(f"{path}/try-filters")["passed"] == 1
    assert merchant.post(f"{path}/recover", since=since) == {"deliveries": 1}
    publish_both()
    wait_for_count(merchant, "DELIVERED", 2)
    merchant.patch(path, enabled=False)
    publish_both()
    merchant.patch(path, enabled=True)
    wait_for_count(merchant, "DELIVERED", 3)
    assert merchant.post(f"{path}/test", event_type="payment.failed")["ok"]

    assert [data["currency"] for _, data in seen(receiver)] == ["USD"] * 4
    assert len(merchant.deliveries()) == 3


def test_a_payload_changes_without_breaking_anyone(stack, broker, mail_server, merchant, receiver):
    def save(version, body):
        return stack.platform.call("PUT", f"/event-types/{TYPE}/versions/{version}", json=body)

    def email(to, subject):
        def found():
            return [m for m in mail_server.messages(to) if subject in m["Subject"]]

        return wait_until(found, subject, timeout=120)[0].get_body(["plain"]).get_content()

    def publish(**fields):
        count = len(receiver.requests)
        id = merchant.publish(**fields)
        receiver.wait_for(count + 2)
        return id

    old = merchant.create_endpoint(receiver.url("/old"))
    save(2, second(live=True))
    new = merchant.create_endpoint(receiver.url("/new"))

    # One event, by task, reaches each in its own version. An unchanged publisher still works.
    with Celery(broker=broker.url(), set_as_current=False) as publisher:
        event = merchant.event(data=None, versions=BOTH)
        publisher.send_task("webhooks.publish", kwargs=event, queue="webhooks")
    [first_id] = {request.event_id for request in receiver.wait_for(2)}
    publish(data=V1)
    assert seen(receiver, "/old") == [(1, V1), (1, V1)]
    assert seen(receiver, "/new") == [(2, V2), (1, V1)]

    # A deprecation reaches the running dispatcher's headers, and the merchant's inbox.
    first = stack.platform.get("/event-types")["results"][0]
    content = {name: first[name] for name in ("schema", "example", "description")}
    now = int(time.time())
    save(1, content | {"deprecated_at": _in(0, now), "sunset_at": "2090-01-01"})
    publish(data=None, versions=BOTH)
    headers = receiver.received("/old")[-1].headers
    assert headers["Deprecation"] == f"@{now}"
    assert headers["Sunset"] == "Sun, 01 Jan 2090 00:00:00 GMT"
    assert "Deprecation" not in receiver.received("/new")[-1].headers
    warning = email(merchant.email, "ends on 2090-01-01")
    assert (old["id"] in warning, new["id"] in warning) == (True, False)

    # The sunset moves it. What it was given before stays as it was.
    # A sunset that has passed by the time that the call arrives is refused.
    save(1, content | {"sunset_at": _in(15, time.time())})
    assert old["id"] in email(merchant.email, "moved to version 2")
    publish(data=None, versions=BOTH)
    merchant.post(f"/events/{first_id}/redeliver", endpoint_id=old["id"])
    receiver.wait_for(5, "/old")
    assert seen(receiver, "/old")[-2:] == [(2, V2), (1, V1)]
    assert all(signed_with(request, old["secret"]) for request in receiver.received("/old"))

    assert f"{TYPE} v2 was not supplied" in email(OPERATORS, "lower version")


def _in(seconds, now):
    return (datetime.fromtimestamp(now, UTC) + timedelta(seconds=seconds)).isoformat()
