"""A publisher's trace reaches each attempt, as an OTLP receiver sees it."""

import json
import secrets

import pytest
from celery import Celery

from testbed import Answer, Collector, Kafka, Redis, payment, wait_until

PRIVATE = "kept-out-of-spans"


@pytest.fixture(scope="module")
def traced(open_stack, ca):
    with Redis() as redis, Collector() as collector, Kafka(ca) as kafka:
        variables = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
            "OTEL_TRACES_EXPORTER": "otlp, Console",
            "OTEL_BSP_SCHEDULE_DELAY": "100",
            "WEBHOOKS_RETRY_DELAYS": "0.2",
            "KAFKA_BOOTSTRAP_SERVERS": kafka.address,
            "KAFKA_TOPICS": kafka.create_topic(partitions=1),
        }
        with open_stack(redis, **variables) as stack:
            stack.start("web", "dispatcher", "worker", "kafka", release=False)
            stack.kafka, stack.collector = kafka, collector
            yield stack


def by_http(stack, event, traceparent):
    stack.platform.request("POST", "/events", json=event, headers={"traceparent": traceparent})


def by_task(stack, event, traceparent):
    with Celery(broker=stack.environment["REDIS_URL"], set_as_current=False, fixups=[]) as app:
        headers = {"traceparent": traceparent}
        app.send_task("webhooks.publish", kwargs=event, queue="webhooks", headers=headers)


def by_kafka(stack, event, traceparent):
    producer, topic = stack.kafka.producer(), stack.environment["KAFKA_TOPICS"]
    producer.produce(topic, json.dumps(event), headers={"traceparent": traceparent})
    producer.flush(30)


def attributes(span):
    return {each.key: each.value.string_value or each.value.int_value for each in span.attributes}


@pytest.mark.parametrize("publish", [by_http, by_task, by_kafka])
def test_each_attempt_is_in_the_publishers_trace_with_nothing_private(traced, receiver, publish):
    merchant = traced.platform.create_merchant()
    endpoint = merchant.create_endpoint(receiver.url(f"/{PRIVATE}?code={PRIVATE}"))
    receiver.answer(Answer(500, body=PRIVATE.encode()), 200)
    trace, parent = secrets.token_hex(16), secrets.token_hex(8)

    publish(traced, merchant.event(data=payment(order_id=PRIVATE)), f"00-{trace}-{parent}-01")

    def all_three():
        spans = [span for span in traced.collector.spans() if span.trace_id.hex() == trace]
        return len(spans) == 3 and sorted(spans, key=lambda span: span.start_time_unix_nano)

    accepted, failed, delivered = wait_until(all_three, timeout=90)
    assert (accepted.name, accepted.parent_span_id.hex()) == ("publish", parent)
    assert failed.parent_span_id == delivered.parent_span_id == accepted.span_id
    assert [attributes(span)["http.response.status_code"] for span in (failed, delivered)] == [
        500,
        200,
    ]
    assert attributes(delivered)["webhooks.event.id"] == receiver.requests[0].event_id
    sent = b"".join(traced.collector.bodies)
    assert not [text for text in (PRIVATE, endpoint["secret"]) if text.encode() in sent]
    assert "traceparent" not in {name.lower() for name in receiver.requests[0].headers}


@pytest.mark.parametrize("traceparent", ["junk", f"00-{'a' * 32}-{'b' * 16}-00"])
def test_a_malformed_or_unsampled_parent_changes_nothing_for_the_event(
    traced, receiver, traceparent
):
    merchant = traced.platform.create_merchant()
    merchant.create_endpoint(receiver.url())

    by_http(traced, merchant.event(), traceparent)

    receiver.wait_for(1)
    last = merchant.publish()
    wait_until(
        lambda: (
            sum(attributes(s)["webhooks.event.id"] == last for s in traced.collector.spans()) == 2
        )
    )
    assert "a" * 32 not in {span.trace_id.hex() for span in traced.collector.spans()}


def test_the_console_gets_each_span_too_on_one_line(traced):
    event_id = traced.platform.create_merchant().publish()

    [line] = wait_until(
        lambda: [each for each in traced["web"].log().splitlines() if event_id in each]
    )
    assert json.loads(line)["name"] == "publish"


def test_with_no_variables_nothing_is_stored_or_loaded(stack, merchant):
    by_http(stack, merchant.event(), f"00-{'a' * 32}-{'b' * 16}-01")

    stored = "SELECT traceparent FROM webhooks_event WHERE merchant_id = %s"
    assert stack.query(stored, [merchant.id]) == [(None,)]
    loaded = "import sys, webhooks.publishing, webhooks.dispatch.loop; print(*sys.modules)"
    assert "opentelemetry.exporter" not in stack.manage("shell", "--command", loaded)
