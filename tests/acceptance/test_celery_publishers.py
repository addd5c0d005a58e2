"""A publisher that has a key prefix, Celery's recipe for priorities, callbacks and a backend."""

import json
import sys

import pytest
from celery import Celery, chain

from testbed import Redis, payment, wait_until
from testbed.process import Process
from tests.acceptance.alerts import findings

PREFIX = "{shop}:"
RECIPE = {"priority_steps": list(range(10)), "sep": ":", "queue_order_strategy": "priority"}
PUBLISHERS_WORKER = """
import json, sys
import celery, redis

app = celery.Celery("shop", broker=sys.argv[1], broker_transport_options=json.loads(sys.argv[2]))

@app.task(name="shop.note")
def note(*arguments):
    redis.from_url(sys.argv[3]).rpush("calls", json.dumps(arguments))

app.worker_main(["worker", "--pool", "solo", "--without-mingle", "--without-gossip"])
"""


@pytest.fixture(scope="module")
def broker():
    with Redis() as server:
        yield server


@pytest.fixture(scope="module")
def stack(open_stack, broker):
    with open_stack(broker, REDIS_KEY_PREFIX=PREFIX) as stack:
        stack.start("web", "worker", release=False)
        yield stack


def publisher(broker, **transport_options):
    app = Celery(broker=broker.url(), backend=broker.url(1), set_as_current=False, fixups=[])
    app.conf.broker_transport_options = transport_options
    return app


@pytest.fixture(scope="module")
def app(broker):
    with publisher(broker, global_keyprefix=PREFIX, **RECIPE) as app:
        yield app


@pytest.fixture(scope="module")
def next_call(app, broker, tmp_path_factory):
    """Runs the publisher's own worker, and gives the arguments of the next task that it runs."""
    folder = tmp_path_factory.mktemp("publisher")
    options = json.dumps(app.conf.broker_transport_options)
    command = [sys.executable, "-I", "-c", PUBLISHERS_WORKER, broker.url(), options, broker.url(1)]
    worker = Process("publisher's worker", command, folder / "log", cwd=folder, env={})
    with broker.client(1) as notes:
        yield lambda: json.loads(wait_until(lambda: notes.lpop("calls"), explain=worker.tail))
    worker.kill()


def publish(app, event, task="webhooks.publish", queue="webhooks", **options):
    return app.send_task(task, kwargs=event, queue=queue, **options)


def callbacks(app):
    return {
        "link": app.signature("shop.note", args=["accepted"]),
        "link_error": app.signature("shop.note", args=["rejected"]),
    }


def further_calls(app, next_call):
    """Those that were enqueued before a call of our own."""
    app.send_task("shop.note", args=["last"])
    return list(iter(next_call, ["last"]))


def test_every_priority_is_accepted(app, merchant):
    for priority in range(10):
        publish(app, merchant.event(), priority=priority)

    wait_until(lambda: len(merchant.all("/events")) == 10)


def test_every_key_of_ours_has_the_prefix(app, broker, merchant):
    publish(app, merchant.event(), countdown=3600)
    merchant.all("/events")
    wait_until(lambda: broker.command("EXISTS", f"{PREFIX}webhooks:publish:scheduled"))

    assert [key for key in broker.command("KEYS", "*") if not key.startswith(PREFIX.encode())] == []


def test_publish_tasks_in_a_list_that_we_do_not_read_are_an_alert(stack, broker, merchant):
    others = {"global_keyprefix": "other:"}, {}, {"global_keyprefix": PREFIX, "sep": "/"}
    for options in others:
        with publisher(broker, **options) as app:
            publish(app, merchant.event(), priority=3 if "sep" in options else 0)
            app.send_task("shop.call_back", queue="outgoing_webhooks")
    names = {"other:webhooks", "webhooks", f"{PREFIX}webhooks/3"}

    reported = "SELECT count(*) FROM webhooks_unreadsource"
    wait_until(lambda: stack.query(reported)[0][0] >= len(names), explain=stack.logs)

    assert set(findings(stack, "WebhooksTasksUnread").splitlines()) == {
        f"Tasks in the list {name!r}: 1. We read '{PREFIX}webhooks'." for name in names
    }
    broker.command(
        "DEL", *[key for key in broker.command("KEYS", "*") if PREFIX not in key.decode()]
    )


def test_an_accepted_task_runs_its_link_and_stores_no_result(app, next_call, merchant):
    link = app.signature("shop.note", args=[0.5], priority=7, countdown=0.01)

    result = publish(app, merchant.event(), **callbacks(app) | {"link": link})

    assert next_call() == [None, 0.5]
    assert further_calls(app, next_call) == []
    assert (len(merchant.all("/events")), result.state) == (1, "PENDING")


REJECTED = {
    "a bad event": lambda good, bad: (bad, {}),
    "part of a batch": lambda good, bad: (
        {"events": [good, bad]},
        {"task": "webhooks.publish_batch"},
    ),
    "an unknown task": lambda good, bad: (good, {"task": "webhooks.publsh"}),
    "on the jobs' queue": lambda good, bad: (bad, {"queue": "webhooks.jobs"}),
    "an expired task": lambda good, bad: (good, {"expires": -1}),
}


@pytest.mark.parametrize("kind", REJECTED)
def test_a_rejected_task_runs_its_link_error_and_not_its_link(app, next_call, merchant, kind):
    keywords, options = REJECTED[kind](merchant.event(), merchant.event(data=payment(amount="x")))

    result = publish(app, keywords, **options, **callbacks(app))

    assert next_call() == [result.id, "rejected"]
    assert further_calls(app, next_call) == []
    assert result.state == "PENDING"


def test_a_chain_stops_at_a_rejected_step(app, next_call, merchant):
    steps = [
        app.signature("webhooks.publish", kwargs=event, queue="webhooks", immutable=True)
        for event in (merchant.event(), merchant.event(type="payment.unknown"))
    ]
    last = app.signature("shop.note", args=["accepted"])

    chain(*steps, last, app=app).apply_async(link_error=callbacks(app)["link_error"])

    assert next_call()[1] == "rejected"
    assert further_calls(app, next_call) == []
    assert len(merchant.all("/events")) == 1


def test_a_lasting_redis_error_leaks_no_connections(app, stack, broker, merchant):
    def connections():
        return len(broker.command("CLIENT LIST"))

    def refusals():
        return broker.command("INFO", "commandstats")["cmdstat_blmove"]["rejected_calls"]

    before = connections()
    broker.command("ACL", "SETUSER", "default", "-blmove")
    try:
        wait_until(lambda: refusals() >= 5)
        assert connections() <= before + 2
    finally:
        broker.command("ACL", "SETUSER", "default", "+blmove")

    publish(app, merchant.event())
    wait_until(lambda: merchant.all("/events"))
