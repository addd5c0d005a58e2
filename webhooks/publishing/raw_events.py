"""An event that arrives as its own JSON, in a Kafka record or a row of an outbox."""

from typing import Any

from webhooks.contract.refusals import Refusal
from webhooks.http import json_body
from webhooks.publishing import event_json, rejections


def parse(text: bytes, default_key: str) -> dict[str, Any] | Refusal:
    try:
        if len(text) > event_json.MAX_EVENT_BYTES:
            raise json_body.too_large(event_json.MAX_EVENT_BYTES)
        return event_json.event(json_body.without_padding(text), default_key)
    except Refusal as refusal:
        return refusal


def reject(text: bytes, default_key: str, error: Exception, *, label: str, raw: bytes) -> None:
    """`label` tells staff where it came from, and `raw` is the bytes that it arrived in."""
    event = parse(text, default_key)
    readable = bool(text) and not isinstance(event, Refusal)
    payload = rejections.as_json(event) if readable else text.decode(errors="backslashreplace")
    rejections.keep(label, 0, payload, rejections.reason_for(error), raw, has_event=readable)
