"""A message on the publish queue is the only copy of its events, so none may be lost or altered."""

import base64
import json
from datetime import UTC, datetime
from decimal import Decimal

from hypothesis import strategies as st
from kombu import compression
from kombu.utils.json import dumps

from testbed import payment
from tests.fuzz.inputs import as_bytes, damaged, fuzz, json_values, texts, undone
from webhooks.models import Event, RejectedPublish
from webhooks.publishing import task_intake, task_messages

NOW = datetime(2026, 4, 17, tzinfo=UTC)
EVENT = {"merchant": "acme", "type": "payment.captured", "data": payment()}
FIELDS = (*EVENT, "id", "idempotency_key", "subject", "time", "test", "versions", "external_id")
HEADERS = ("task", "id", "eta", "expires", "compression", "root_id", "traceparent")
PARTS = ("body", "headers", "args", "kwargs", "events", "callbacks", "chain", *HEADERS)

# kombu's way to write what JSON cannot.
typed = st.fixed_dictionaries(
    {
        "__type__": st.sampled_from(
            ["datetime", "date", "time", "decimal", "uuid", "bytes", "base64"]
        ),
        "__value__": st.sampled_from(
            ["2026-04-17", "12:00", "sNaN", "1e9999", "/w==", {"hex": "0" * 32}]
        )
        | json_values("hex", "int"),
    }
)
anything = json_values(*PARTS, leaves=texts | typed)


def envelope(body, headers, compressor=None):
    raw = body.encode()
    if compressor:
        raw, kind = compression.compress(raw, compressor)
        headers = headers | {"compression": kind}
    wrapped = base64.b64encode(raw).decode()
    return json.dumps({"body": wrapped, "content-type": "application/json", "headers": headers})


@st.composite
def odd_events(draw):
    data = payment() | draw(
        st.dictionaries(st.sampled_from([*payment(), "metadata"]), anything, max_size=1)
    )
    return (
        EVENT
        | {"data": data}
        | draw(st.dictionaries(st.sampled_from(FIELDS), anything, max_size=1))
    )


@st.composite
def odd_messages(draw):
    events = draw(st.lists(odd_events() | anything, min_size=1, max_size=3))
    headers = {"task": task_messages.PUBLISH_BATCH, "id": "task-1"}
    headers |= draw(st.dictionaries(st.sampled_from(HEADERS), anything, max_size=1))
    body = json.dumps([[events], {}, draw(anything)])
    whole = envelope(body, headers, draw(st.sampled_from([None, "gzip"])))
    return as_bytes(
        draw(st.just(whole) | damaged(whole) | damaged(body) | anything.map(json.dumps))
    )


@fuzz(
    values=st.lists(
        st.recursive(
            st.none() | st.integers() | texts | st.decimals(allow_nan=False) | st.uuids(),
            lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
            max_leaves=6,
        ),
        max_size=3,
    ),
    protocol=st.sampled_from([1, 2]),
    compressor=st.sampled_from([None, "gzip", "bzip2", "lzma"]),
)
def test_what_celery_writes_is_read_as_it_was_meant(values, protocol, compressor):
    events = [EVENT | {"data": {"value": value, "fee": 10.1}} for value in values]
    headers = {"task": task_messages.PUBLISH_BATCH, "id": "task-1"}
    if protocol == 1:
        raw = envelope(dumps({**headers, "args": [events]}), {}, compressor)
    else:
        raw = envelope(dumps([[], {"events": events}, {}]), headers, compressor)

    message = task_messages.read(raw.encode(), "unused", NOW)

    assert message.fault == ""
    assert [(each["idempotency_key"], each["data"]) for each in message.events] == [
        (f"task-1:{place}", {"value": value, "fee": Decimal("10.1")})
        for place, value in enumerate(values)
    ]


@fuzz(raw=odd_messages() | st.binary(), cost=2)
def test_any_message_gives_keyed_events_or_a_reason_that_names_the_cause(raw):
    message = task_messages.read(raw, "default", NOW)

    assert "Reading the message failed" not in message.fault
    assert message.task_id.strip()
    assert all("idempotency_key" in each for each in message.events if isinstance(each, dict))


@fuzz(raw=odd_messages(), cost=4)
def test_every_event_is_stored_or_kept_as_rejected_and_a_repeat_adds_nothing(merchant, raw):
    def accept():
        message = task_messages.read(raw, "default", NOW)
        task_intake.accept(message)
        return (
            message,
            Event.objects.count(),
            list(RejectedPublish.objects.values_list("reason", flat=True)),
        )

    with undone():
        (message, stored, reasons), (_, *again) = accept(), accept()

    assert again == [stored, reasons]
    assert [reason for reason in reasons if "Storing it failed" in reason] == []
    # Events of one batch that have the same key or id of their own are one event.
    if not any(
        isinstance(e, dict) and (e.get("id") or ":" not in str(e["idempotency_key"]))
        for e in message.events
    ):
        assert stored + len(reasons) == max(len(message.events), bool(message.fault))
