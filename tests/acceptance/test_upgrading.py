"""A database that an earlier release's own code filled opens whole, after `release` alone."""

from types import SimpleNamespace

import pytest
from celery import Celery

from testbed import Answer, Receiver, Redis, Stack, payment, production_environment, wait_until
from testbed.api import Merchant
from testbed.releases import FORMAT_1, FORMAT_2, check_out, without_additions
from tests.acceptance.deliveries import wait_for_count, wait_for_delivery
from tests.captures import BOTH, second
from tests.steps import signed_with

JOBS_OF_FORMAT_2 = [
    *("reconcile", "suspend_unhealthy", "send_notices", "announce", "tally_acceptances"),
    *("prune_events", "run_sunsets", "tidy", "run_bulk_jobs", "inbound.relay", "inbound.prune"),
]
DATED = {"type": "object", "properties": {"at": {"type": "string", "format": "date-time"}}}
DRAFT_7 = DATED | {"$schema": "http://json-schema.org/draft-07/schema#"}
DISABLE_AS_STAFF = """
from merchants import audit
from webhooks import endpoints
from webhooks.models import Endpoint
for endpoint in Endpoint.objects.filter(description__startswith="staff"):
    endpoints.disable(audit.Actor.staff("support"), endpoint)
"""


@pytest.fixture(scope="module", params=[FORMAT_1, FORMAT_2], ids=["format-1", "format-2"])
def release(request):
    return request.param


@pytest.fixture(scope="module")
def released_code(release, tmp_path_factory):
    return check_out(release, tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="module", params=["postgresql", "sqlite"])
def upgraded(request, released_code, postgres, ca, tmp_path_factory):
    """`stack` runs today's code. `before` holds what the released code did and answered."""
    with Redis() as redis, Receiver(ca.issue()) as receiver:
        database = postgres.create_database() if request.param == "postgresql" else None
        environment = production_environment(database, redis.url(), ca) | {
            "WEBHOOKS_DATA_DIR": str(tmp_path_factory.mktemp("data")),
            "WEBHOOKS_RETRY_DELAYS": "0.1,3600",
        }
        with Stack(environment, released_code) as old:
            old.start("web", "dispatcher")
            before = fill(old, receiver)
            for process in old.processes:
                process.stop()
        with Stack(environment) as stack:
            stack.start("web", "dispatcher")
            stack.use_platform_key(before.merchant.platform.key)
            merchant = Merchant(stack.platform, before.merchant.id, "", before.merchant.key)
            yield SimpleNamespace(
                stack=stack, merchant=merchant, receiver=receiver, before=before, now=read(merchant)
            )


def fill(stack, receiver):
    platform = stack.platform
    merchant = platform.create_merchant()
    platform.call("PUT", "/event-types/payment.captured/versions/2", json=second(live=True))
    for name, schema in (("a.b", DATED), ("a.seven", DRAFT_7)):
        body = second(schema=schema, example={}, live=True)
        platform.call("PUT", f"/event-types/{name}/versions/1", json=body)
    receiver.answer(Answer(200, {"X-Trace": "7"}, b"thanks"), path="/healthy")
    receiver.answer(500, path="/failing")
    receiver.answer(Answer(410, body=b"\xff\0gone"), path="/gone")
    endpoints = {
        name: merchant.create_endpoint(
            receiver.url(f"/{name}"), events=["payment.captured"], versions={"payment.captured": 2}
        )
        for name in ("healthy", "failing", "gone", "held")
    }
    merchant.patch(f"/endpoints/{endpoints['held']['id']}", enabled=False)
    events = [
        merchant.event(data=None, versions=BOTH, idempotency_key=f"capture-{number}")
        for number in range(3)
    ]
    ids = platform.publish_batch(events)
    cursor = merchant.get("/feed", limit=1)["cursor"]
    wait_for_count(merchant, "DELIVERED", 3)
    wait_for_count(merchant, "DEAD", 3)
    wait_until(
        lambda: [d["attempt_count"] for d in merchant.deliveries(status="PENDING")] == [2] * 3,
        interval=0.1,
    )
    other = platform.create_merchant()
    for description, enabled in (("staff alone", True), ("staff after the merchant", False)):
        endpoint = other.create_endpoint(receiver.url(f"/{enabled}"), description=description)
        other.patch(f"/endpoints/{endpoint['id']}", enabled=enabled)
    stack.manage("shell", "-c", DISABLE_AS_STAFF)
    return SimpleNamespace(
        merchant=merchant,
        endpoints=endpoints,
        events=events,
        ids=ids,
        cursor=cursor,
        answers=read(merchant),
    )


def read(merchant):
    return {
        kind: [merchant.get(f"/{kind}/{row['id']}") for row in merchant.all(f"/{kind}")]
        for kind in ("events", "deliveries")
    }


def test_events_deliveries_and_attempts_read_as_before(upgraded):
    old = upgraded.before.answers

    assert without_additions(upgraded.now, old) == old
    assert sum(len(delivery["attempts"]) for delivery in old["deliveries"]) == 12


def test_idempotency_keys_still_hold(upgraded):
    platform, before = upgraded.stack.platform, upgraded.before

    assert platform.publish_batch(before.events) == before.ids
    other = before.events[0] | {"versions": None, "data": payment()}
    assert platform.request("POST", "/events", json=other).status_code == 409


def test_a_feed_cursor_carries_on(upgraded):
    page = upgraded.merchant.get("/feed", cursor=upgraded.before.cursor)

    assert [event["id"] for event in page["results"]][:2] == upgraded.before.ids[1:]


def test_held_and_waiting_deliveries_go_out_with_their_bodies_and_secrets(upgraded):
    merchant, receiver, before = upgraded.merchant, upgraded.receiver, upgraded.before
    receiver.answer(200, path="/failing")

    merchant.patch(f"/endpoints/{before.endpoints['held']['id']}", enabled=True)
    upgraded.stack.manage(
        "shell",
        "-c",
        "from django.utils import timezone\n"
        "from webhooks.deliveries import stamps\n"
        "stamps.make_due(Delivery.objects.filter(failures=2), (), due_at=timezone.now())",
    )

    wait_for_count(merchant, "DELIVERED", 9)
    bodies = sorted(request.body for request in receiver.received("/healthy"))
    for name in ("held", "failing"):
        requests = receiver.received(f"/{name}")[-3:]
        assert sorted(request.body for request in requests) == bodies
        assert all(signed_with(request, before.endpoints[name]["secret"]) for request in requests)


def test_new_events_are_delivered_beside_the_old(upgraded):
    merchant = upgraded.stack.platform.create_merchant()
    merchant.create_endpoint(upgraded.receiver.url("/new"), versions={"payment.captured": 1})
    upgraded.receiver.answer(500, 200, path="/new")

    assert wait_for_delivery(merchant, merchant.publish(), status="DELIVERED", attempts=2)


def test_a_version_accepts_what_it_did(upgraded, release):
    def status(type):
        event = upgraded.merchant.event(type=type, data={"at": "yesterday"})
        return upgraded.stack.platform.request("POST", "/events", json=event).status_code

    example = {"at": "yesterday"} if release == FORMAT_1 else {}
    body = second(schema=DATED, example=example, description="Reworded.")
    upgraded.stack.platform.call("PUT", "/event-types/a.b/versions/1", json=body)

    # Format 1 checked a schema's formats only under draft 7.
    assert (status("a.b"), status("a.seven")) == (202 if release == FORMAT_1 else 400, 400)


def test_a_merchants_disable_that_staff_overwrote_is_found(upgraded):
    script = (
        "print(*Endpoint.objects.filter(merchant_disabled_too=True).values_list('description'))"
    )

    assert upgraded.stack.manage("shell", "-v0", "-c", script) == "('staff after the merchant',)\n"


def test_the_last_release_accepts_events_until_a_new_dispatcher_ends_the_upgrade(
    postgres, redis_server, ca, receiver, tmp_path
):
    environment = production_environment(postgres.create_database(), redis_server.url(), ca)
    with Stack(environment, check_out(FORMAT_2, tmp_path)) as old, Stack(environment) as new:
        old.start("web", "worker")
        merchant = old.platform.create_merchant()
        new.start("web")
        merchant.create_endpoint(receiver.url())
        event_id = merchant.publish()
        with Celery(broker=redis_server.url(), set_as_current=False) as publisher:
            publisher.send_task("webhooks.publish", kwargs=merchant.event(), queue="webhooks")
            for job in JOBS_OF_FORMAT_2:
                publisher.send_task(f"webhooks.{job}", queue="webhooks.jobs")
        wait_until(lambda: len(new.query("SELECT id FROM webhooks_event")) == 2)
        with redis_server.client() as redis:
            wait_until(lambda: not redis.llen("webhooks.jobs"))
        assert old["worker"].stop() == 0
        assert '"ERROR"' not in old["worker"].log()
        new.use_platform_key(old.platform.key)
        upgraded = Merchant(new.platform, merchant.id, "", merchant.key)
        body = {"url": receiver.url(), "filters": [{"field": 'metadata["a.b"]', "op": "present"}]}
        assert upgraded.request("POST", "/endpoints", json=body).status_code == 409

        old["web"].stop()
        new.start("dispatcher", release=False)

        assert event_id in [request.event_id for request in receiver.wait_for(2)]
        wait_until(lambda: "The upgrade is finished" in new["dispatcher"].log())
        assert upgraded.request("POST", "/endpoints", json=body).status_code == 201
