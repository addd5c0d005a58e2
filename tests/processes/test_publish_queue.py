"""A real worker on a real Redis, given what other people's clients write on the publish queue."""

import base64
import gzip
import json
import pickle
import time
import uuid
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from celery import Celery, chain

from testbed import Redis, Stack, payment, production_environment, wait_until
from tests import stored_bodies
from tests.migrated import MIGRATED

pytestmark = pytest.mark.acceptance

REFUSING_TRIGGER = """
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM refusal WHERE code = NEW.subject) THEN
        PERFORM nextval('refusals');
        RAISE EXCEPTION 'refused' USING ERRCODE = NEW.subject, DETAIL = NEW.payment_id;
    END IF;
    RETURN NEW;
END $$;
CREATE TABLE refusal (code text);
CREATE SEQUENCE refusals;
CREATE TRIGGER refuse BEFORE INSERT ON webhooks_event FOR EACH ROW EXECUTE FUNCTION refuse();
"""


@pytest.fixture(scope="module")
def broker():
    with Redis() as server:
        yield server


@pytest.fixture(scope="module")
def stack(postgres, broker, ca):
    database = postgres.create_database(MIGRATED)
    with Stack(production_environment(database, broker.url(), ca)) as stack:
        stack.query(
            "INSERT INTO merchants_merchant (id, name, email, created_at) "
            "VALUES ('shop', 'Shop', 'webhooks@shop.example', now())"
        )
        stack.query(REFUSING_TRIGGER)
        stack.add("worker")
        yield stack


@pytest.fixture
def redis(stack, broker):
    stack.query("DELETE FROM webhooks_rejectedpublish")
    with broker.client() as client:
        yield client


@pytest.fixture
def app(broker, redis):
    with Celery(broker=broker.url(), set_as_current=False, fixups=[]) as app:
        yield app


def event(subject=None, **data):
    return {
        "merchant": "shop",
        "type": "payment.captured",
        "data": payment(**data),
        "subject": subject,
    }


def message(body, content_type="application/json", without=(), **headers):
    """What a stock Celery app puts on the list, with changes."""
    raw = body if isinstance(body, bytes) else json.dumps([[], body, {}]).encode()
    headers = {"task": "webhooks.publish", "id": str(uuid.uuid4())} | headers
    envelope = {
        "body": base64.b64encode(raw).decode(),
        "content-type": content_type,
        "content-encoding": "utf-8",
        "headers": {name: value for name, value in headers.items() if name not in without},
        "properties": {
            "body_encoding": "base64",
            "delivery_tag": str(uuid.uuid4()),
            "delivery_info": {"exchange": "", "routing_key": "webhooks"},
        },
    }
    return json.dumps({key: part for key, part in envelope.items() if key not in without}).encode()


def bodies(stack, event):
    return stored_bodies.where(stack, "payment_id = %s", event["data"]["payment_id"])


def published(stack, event):
    [body] = wait_until(lambda: bodies(stack, event), explain=stack.logs)
    return body


def rejected(stack, count=1):
    def kept():
        rows = stored_bodies.rejected(stack)
        return len(rows) == count and rows

    return wait_until(kept, explain=stack.logs)


def test_an_object_that_looks_like_one_of_kombus_types_is_plain_json(stack, app):
    fee = {"__type__": "money", "__value__": "1"}
    events = [event(), event(fee=fee), event(a={"__type__": "decimal", "__value__": "x"}), event()]

    app.send_task("webhooks.publish_batch", kwargs={"events": events}, queue="webhooks")

    for each in events:
        assert json.loads(published(stack, each))["data"] == each["data"]


def test_pythons_own_types_arrive_as_json(stack, app):
    id, at = uuid.uuid4(), datetime(2026, 4, 17, 12, 34, 56, tzinfo=UTC)
    sent = event(fee=Decimal("10.10"), at=at, id=id)

    app.send_task("webhooks.publish", kwargs=sent, queue="webhooks")

    assert f'"fee":10.10,"at":"2026-04-17T12:34:56Z","id":"{id}"'.encode() in published(stack, sent)


@pytest.mark.parametrize(
    "options",
    [{"compression": "gzip"}, {"compression": "bzip2"}, {"compression": "xz"}, {"priority": 6}],
    ids=str,
)
def test_a_stock_senders_options_are_understood(stack, app, options):
    app.send_task("webhooks.publish", kwargs=(sent := event()), queue="webhooks", **options)

    assert published(stack, sent)


def test_task_protocol_1_is_understood(stack, app):
    app.conf.task_protocol = 1

    app.send_task("webhooks.publish", kwargs=(sent := event()), queue="webhooks")

    assert published(stack, sent)


def test_a_chain_of_publishes_runs_to_its_end(stack, app):
    events = [event(), event(), event()]
    steps = [
        app.signature("webhooks.publish", kwargs=each, queue="webhooks", immutable=True)
        for each in events
    ]

    chain(*steps, app=app).apply_async()

    assert all(published(stack, each) for each in events)


def test_a_countdown_is_kept_and_holds_up_nothing(stack, app):
    far, soon, now = event(), event(), event()
    due = datetime.now(UTC) + timedelta(seconds=1)

    app.send_task("webhooks.publish", kwargs=far, queue="webhooks", countdown=3600)
    app.send_task("webhooks.publish", kwargs=soon, queue="webhooks", eta=due)
    app.send_task("webhooks.publish", kwargs=now, queue="webhooks")

    assert published(stack, now)
    accepted_at = datetime.fromisoformat(json.loads(published(stack, soon))["time"])
    assert accepted_at > due - timedelta(milliseconds=1)
    assert not bodies(stack, far)


READABLE = {
    "no id": lambda event: message(event, without=["id"]),
    "no properties": lambda event: message(event, without=["properties"]),
    "real gzip": lambda event: message(
        gzip.compress(json.dumps([[], event, {}]).encode()), compression="application/x-gzip"
    ),
    "bare event": json.dumps,
    "bare batch": lambda event: json.dumps({"events": [event]}),
    "bare list": lambda event: json.dumps([event]),
    "bare task": lambda event: json.dumps({"task": "webhooks.publish", "kwargs": event}),
}


@pytest.mark.parametrize("kind", READABLE)
def test_plain_json_is_published_however_it_is_wrapped(stack, redis, kind):
    redis.lpush("webhooks", READABLE[kind](sent := event()))

    assert published(stack, sent)


@pytest.mark.parametrize(
    ("headers", "cause"),
    [
        ({"task": "webhooks.publsh"}, "webhooks.publsh"),
        ({"eta": "tomorrow"}, "eta"),
        ({"eta": 5}, "eta"),
        ({"expires": "2020-01-01T00:00:00+00:00"}, "expired"),
    ],
    ids=str,
)
def test_an_event_in_a_faulty_task_is_kept_for_a_replay(stack, redis, headers, cause):
    redis.lpush("webhooks", raw := message(sent := event(), **headers))

    [(reason, payload, kept, has_event)] = rejected(stack)
    assert cause in reason
    assert (json.loads(payload)["data"], bytes(kept), has_event) == (sent["data"], raw, True)
    assert not bodies(stack, sent)


UNREADABLE = {
    "YAML": (message(b"- []\n- merchant: shop\n", "application/x-yaml"), "application/x-yaml"),
    "msgpack": (message(b"\x93\x90\x80\x80", "application/x-msgpack"), "application/x-msgpack"),
    "cut short": (message(b'[[], {"merchant"'), "not JSON"),
    "not gzip": (message(b"[]", compression="application/x-gzip"), "decompressed"),
    "zstd": (message(b"(\xb5/\xfd", compression="application/zstd"), "application/zstd"),
    "no envelope": (b"\xff\x00 pay 42", "not JSON"),
    "empty": (b"", "not JSON"),
    "too deep": (b"[" * 100_000, "not JSON"),
    "a number for a body": (message(b"42"), "arguments"),
}


@pytest.mark.parametrize("kind", UNREADABLE)
def test_an_unreadable_message_is_kept_with_its_bytes(stack, redis, kind):
    raw, cause = UNREADABLE[kind]

    redis.lpush("webhooks", raw, message(following := event()))

    [(reason, _, kept, has_event)] = rejected(stack)
    assert cause in reason
    assert (bytes(kept), has_event) == (raw, False)
    assert published(stack, following)


def test_a_pickle_is_kept_and_never_loaded(stack, redis, tmp_path):
    class Witness:
        def __reduce__(self):
            return (tmp_path / "loaded").touch, ()

    redis.lpush("webhooks", message(pickle.dumps(Witness()), "application/x-python-serialize"))

    assert "application/x-python-serialize" in rejected(stack)[0][0]
    assert not (tmp_path / "loaded").exists()


@pytest.mark.parametrize("code", ["22021", "23514", "54000"])
def test_an_event_that_the_database_refuses_is_kept_and_its_batch_goes_out(stack, app, code):
    stack.query("INSERT INTO refusal VALUES (%s)", [code])
    first, refused, last = events = [event(), event(code), event()]

    app.send_task("webhooks.publish_batch", kwargs={"events": events}, queue="webhooks")

    [(reason, payload, _, _)] = rejected(stack)
    assert code in reason
    assert refused["data"]["payment_id"] not in reason + stack["worker"].log()
    assert json.loads(payload)["data"] == refused["data"]
    assert published(stack, first)
    assert published(stack, last)


def test_a_fault_that_passes_rejects_nothing(stack, app):
    disk_full, lock_time_out, deadlock, read_only = "53100", "55P03", "40P01", "25006"
    events = [event(code) for code in (disk_full, lock_time_out, deadlock, read_only)]
    stack.query("ALTER SEQUENCE refusals RESTART")
    for each in events:
        stack.query("INSERT INTO refusal VALUES (%s)", [each["subject"]])
        app.send_task("webhooks.publish", kwargs=each, queue="webhooks")

    wait_until(lambda: stack.query("SELECT last_value FROM refusals")[0][0] >= 2 * len(events))
    stack.query("DELETE FROM refusal")

    assert all(published(stack, each) for each in events)
    assert not stack.query("SELECT id FROM webhooks_rejectedpublish")


def test_what_a_worker_of_format_2_had_taken_is_published(stack, redis):
    leased, scheduled = event(), event()
    for id, waiting_in, each in (("a", "leases", leased), ("b", "scheduled", scheduled)):
        redis.hset("webhooks:publish:messages", id, message(each))
        redis.zadd(f"webhooks:publish:{waiting_in}", {id: int(time.time())})

    assert published(stack, leased)
    assert published(stack, scheduled)


def test_other_apps_unacknowledged_messages_are_not_touched(stack, redis):
    """Every Celery app keeps them under these keys by default."""
    redis.hset("unacked", "theirs", json.dumps([json.loads(message({})), "", "mail"]))
    redis.zadd("unacked_index", {"theirs": time.time() - 60})

    assert stack["worker"].stop() == 0
    stack.add("worker")
    # Celery looks for overdue messages before it takes its first job.
    redis.lpush("webhooks.jobs", message({}, task="webhooks.tally_acceptances"))
    wait_until(lambda: not redis.llen("webhooks.jobs"))

    assert redis.hkeys("unacked") == redis.zrange("unacked_index", 0, -1) == [b"theirs"]
    shared = {key for key in redis.scan_iter() if b"webhooks" not in key}
    assert shared == {b"unacked", b"unacked_index"}
