import json
import subprocess
import sys

import pytest

from testbed import payment, wait_until
from tests.acceptance.deliveries import wait_for_count
from tests.acceptance.faults import database_away

PLATFORM_SERVICE = """
import json, sys
from celery import Celery

app = Celery("checkout", broker=sys.argv[1])
for task in json.load(sys.stdin):
    app.send_task(queue="webhooks", **task)
"""


@pytest.fixture
def enqueue(stack, broker, tmp_path):
    """Sends tasks from another program, which has no Django settings and none of our code."""

    def enqueue(*tasks):
        subprocess.run(
            [sys.executable, "-I", "-c", PLATFORM_SERVICE, broker.url()],
            input=json.dumps(tasks).encode(),
            cwd=tmp_path,
            env={},
            check=True,
        )

    return enqueue


def publish(event, **options):
    return {"name": "webhooks.publish", "kwargs": event, **options}


def wait_until_acknowledged(broker, text):
    """Until no message that holds `text` is queued or with a worker."""
    with broker.client() as redis:

        def messages():
            steps = redis.pipeline().lrange("webhooks", 0, -1).hvals("webhooks:publish:messages")
            queued, taken = steps.execute()
            return queued + taken

        wait_until(lambda: not any(text.encode() in message for message in messages()))


def test_data_sent_as_json_text_keeps_its_digits_and_order(enqueue, merchant, receiver):
    merchant.create_endpoint(receiver.url())
    data = '{"payment_id":"pay_1","currency":"EUR","amount":7615917337495251231,"rate":10.10}'

    enqueue(publish(merchant.event(data=data)))

    [request] = receiver.wait_for(1)
    assert request.body.endswith(f'"data":{data}}}'.encode())


def test_a_task_delivered_twice_is_one_event(enqueue, broker, merchant, receiver):
    merchant.create_endpoint(receiver.url())
    task = publish(merchant.event(), task_id=f"task-of-{merchant.id}")

    enqueue(task, task)

    wait_until_acknowledged(broker, task["task_id"])
    [event] = merchant.all("/events")
    assert receiver.wait_for(1)[0].event_id == event["id"]


def test_an_invalid_event_is_kept_and_costs_its_batch_nothing(enqueue, stack, merchant, receiver):
    merchant.create_endpoint(receiver.url())
    first, invalid, last = payment(), payment(amount="a lot"), payment()
    events = [merchant.event(data=data) for data in (first, invalid, last)]

    enqueue({"name": "webhooks.publish_batch", "kwargs": {"events": events}})

    wait_for_count(merchant, "DELIVERED", 2)
    arrived = {request.json()["data"]["payment_id"] for request in receiver.requests}
    assert arrived == {first["payment_id"], last["payment_id"]}
    kept = "SELECT reason FROM webhooks_rejectedpublish WHERE payment_id = %s"
    [(reason,)] = wait_until(lambda: stack.query(kept, [invalid["payment_id"]]))
    assert "amount" in reason


def test_a_task_waits_for_the_database_to_come_back(
    enqueue, postgres, broker, stack, merchant, receiver
):
    merchant.create_endpoint(receiver.url())
    data = payment()

    def failures():
        """A worker gives up its turn to read with EVAL, and takes messages with EVALSHA."""
        return broker.command("INFO", "commandstats").get("cmdstat_eval", {"calls": 0})["calls"]

    before = failures()
    with database_away(postgres, stack):
        assert stack.platform.request("POST", "/events", json=merchant.event()).status_code == 503
        enqueue(publish(merchant.event(data=data)))
        wait_until(lambda: failures() >= before + 2, "the worker to fail, and to try again")

    wait_for_count(merchant, "DELIVERED", 1)
    assert [request.json()["data"] for request in receiver.requests] == [data]
