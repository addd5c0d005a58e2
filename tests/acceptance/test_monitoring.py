"""What an operator sees of real processes: Prometheus, emails, probes and logs."""

import json
import re

import pytest
import requests
import yaml
from celery import Celery

from testbed import Answer, Process, find_program, free_port, payment, wait_until
from testbed.stack import CHECKOUT
from tests.acceptance.deliveries import wait_for_delivery
from tests.acceptance.faults import database_away

OPS = CHECKOUT / "ops"
PRIVATE = "card-4242"


def get(url, **parameters):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(url, params=parameters, timeout=30)


@pytest.fixture
def prometheus(stack, tmp_path):
    """Runs the example configuration against the stack. Returns a function that asks a query."""
    config = yaml.safe_load((OPS / "prometheus" / "prometheus.yml").read_text())
    config["global"]["scrape_interval"] = "1s"
    config["rule_files"] = [str(OPS / "prometheus" / name) for name in config["rule_files"]]
    target = stack.url.removeprefix("http://")
    config["scrape_configs"][0] |= {"scheme": "http", "static_configs": [{"targets": [target]}]}
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    (tmp_path / "platform-key").write_text(stack.platform.key + "\n")
    address = f"127.0.0.1:{free_port()}"
    command = [
        find_program("prometheus", "prometheus"),
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address={address}",
    ]

    def ask(expression):
        answer = get(f"http://{address}/api/v1/query", query=expression).json()
        assert answer["status"] == "success", answer
        return [float(series["value"][1]) for series in answer["data"]["result"]]

    server = Process("prometheus", command, tmp_path / "log", cwd=tmp_path, env={})
    try:
        server.wait_ready(lambda: "Server is ready" in server.log())
        yield ask
    finally:
        server.kill()


def test_every_query_of_the_dashboard_and_the_rules_finds_real_figures(
    prometheus, merchant, receiver
):
    panels = json.loads((OPS / "grafana" / "dashboard.json").read_text())["panels"]
    queries = {target["expr"] for panel in panels for target in panel["targets"]}
    rules = (OPS / "prometheus" / "alerts.yml").read_text()
    queries |= set(re.findall(r"webhooks_\w+(?:{.*?})?", rules))
    # These appear with the first Kafka consumer or outbox reader.
    queries -= {f'webhooks_processes{{role="{role}"}}' for role in ("kafka", "outbox")}
    queries.remove("webhooks_outbox_lag_seconds")
    merchant.create_endpoint(receiver.url())
    wait_until(lambda: prometheus("up == 1"), interval=0.2, timeout=60)
    merchant.publish()

    def empty():
        results = {q: prometheus(q.replace("$__rate_interval", "5m")) for q in queries}
        return [q for q, values in results.items() if not any(value >= 0 for value in values)]

    wait_until(lambda: not empty(), interval=0.5, explain=empty)
    wait_until(lambda: prometheus("min(webhooks_processes)") == [1], interval=0.5)


def test_a_dispatcher_with_no_broker_mails_once_that_beat_has_stalled(
    open_stack, redis_server, mailbox
):
    def subjects():
        return [mail["Subject"] for mail in mailbox.messages(to="oncall@example.com")]

    def last_review():
        return stack.query("SELECT seen_at FROM webhooks_incident WHERE alert ~ 'Beat'")

    variables = {"WEBHOOKS_OPS_EMAILS": "oncall@example.com", "WEBHOOKS_STALL_SECONDS": "1"}
    with open_stack(redis_server, EMAIL_URL=mailbox.url, **variables) as stack:
        redis_server.kill()
        stack.add("dispatcher", wait=False)

        wait_until(lambda: "[Webhooks] Beat has stalled" in subjects(), explain=stack.logs)
        for _ in range(3):
            before = last_review()
            wait_until(lambda before=before: last_review() != before, interval=0.1)

    assert subjects().count("[Webhooks] Beat has stalled") == 1


def test_readiness_follows_the_database_and_not_the_broker(open_stack, redis_server, postgres):
    def statuses():
        return [get(f"{stack.url}/{probe}").status_code for probe in ("healthz", "readyz")]

    with open_stack(redis_server) as stack:
        stack.start("web", release=False)
        redis_server.kill()
        assert statuses() == [200, 200]

        with database_away(postgres, stack):
            assert statuses() == [200, 503]

        assert statuses() == [200, 200]


def test_logs_are_json_with_ids_and_nothing_private(stack, broker, merchant, receiver):
    receiver.answer(Answer(302, {"Location": f"/?{PRIVATE}"}, PRIVATE.encode()), Answer(410))
    endpoint = merchant.create_endpoint(receiver.url(f"/hook?shop={PRIVATE}"))
    event = merchant.event(data=payment(order_id=PRIVATE))
    event_id = stack.platform.post("/events", **event)["id"]
    merchant.request("GET", "/events", params={"order_id": PRIVATE, "since": PRIVATE})
    with Celery(broker=broker.url(), set_as_current=False) as checkout:
        checkout.send_task("webhooks.pubilsh", kwargs=event, queue="webhooks")
        checkout.send_task("webhooks.pubilsh", kwargs=event, queue="webhooks.jobs")
        checkout.send_task("webhooks.reconcile", kwargs={PRIVATE: 1}, queue="webhooks.jobs")
        with checkout.producer_or_acquire() as producer:
            for body in (json.dumps(event), json.dumps(event)[:-1]):  # No task; not even JSON.
                producer.publish(
                    body,
                    routing_key="webhooks.jobs",
                    content_type="application/json",
                    content_encoding="utf-8",
                )
    delivery = wait_for_delivery(merchant, event_id, status="DEAD")
    for sign in ("unregistered task", "raised unexpected", "unknown message", "decode message"):
        wait_until(lambda sign=sign: sign in stack["worker"].log(), sign, explain=stack.logs)

    text = "".join(stack[name].log() for name in ("web", "dispatcher", "worker", "beat"))
    entries = [json.loads(line) for line in text.rpartition("\n")[0].splitlines()]
    assert (event_id, delivery["id"]) in {
        (e.get("event_id"), e.get("delivery_id")) for e in entries
    }
    for private in (PRIVATE, endpoint["secret"], merchant.key, stack.platform.key):
        assert private not in text
