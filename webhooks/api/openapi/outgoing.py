"""The requests that we send, one for each version of each type in the catalogue."""

import json
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote
from uuid import UUID

from django.conf import settings

from webhooks.contract import envelope, payloads
from webhooks.models import EventType

TAG = "Webhooks"

_ID = UUID("6f1c2a9e-3b4d-4c5e-8f70-1a2b3c4d5e6f")
_TIME = datetime(2026, 4, 17, 12, 34, 56, 789000, UTC)
PING = EventType(
    name=envelope.PING,
    version=1,
    description="Sent when you verify an endpoint. Answer 2xx, and do nothing else.",
    schema={"type": "object", "properties": {"endpoint_id": {"type": "string", "format": "uuid"}}},
    example={"endpoint_id": "0b6f5c1e-8a47-4d0c-9d55-7c1f2f6a9e10"},
)
HEADERS = {
    "X-Webhook-Id": "The event's id. It is the same on every retry and redelivery.",
    "X-Webhook-Timestamp": "Unix seconds. Refuse one that is over 300 s from your clock.",
    "X-Webhook-Signature": '`t=<timestamp>,v1=<hex>`: HMAC-SHA256 of `"t=" + timestamp + "." + '
    "body`, keyed with the whole secret. A rotation adds a second `v1`; accept any that matches.",
    "X-Webhook-Key-Id": "The id of each signing secret, in the order of the `v1` values.",
    "X-Webhook-Event": "The event's type. It is not signed, so act on the body's.",
    "X-Webhook-Version": "The payload's version.",
    "webhook-id": "The event's id, for Standard Webhooks libraries.",
    "webhook-timestamp": "The timestamp, for Standard Webhooks libraries.",
    "webhook-signature": "The Standard Webhooks signature.",
}
_DEPRECATION_HEADERS = {
    "Deprecation": "When this version is or was deprecated: `@` and Unix seconds (RFC 9745).",
    "Sunset": "When endpoints are moved off this version, as an HTTP date (RFC 8594).",
}
_FINAL = {"description": "No more attempts: the delivery is a dead letter."}
_ANSWERS = {
    "2XX": {"description": "Delivered, if it comes within 5 s."},
    "401": _FINAL,
    "404": _FINAL,
    "410": _FINAL,
    "default": {"description": "Retried, up to eight attempts in 24 hours."},
}


def describe() -> dict[str, Any]:
    """Drafts are left out, because the document needs no key."""
    kinds = [*EventType.objects.filter(live=True), PING]
    return {_key(kind): {"post": _request(kind)} for kind in kinds}


def headers(kind: EventType) -> dict[str, str]:
    """What each header of this version's requests means."""
    sent = (line.partition(":")[0] for line in kind.deprecation_headers)
    return HEADERS | {name: _DEPRECATION_HEADERS[name] for name in sent}


def example(kind: EventType) -> Any:
    data = payloads.spell(kind.example).encode()
    source, test = settings.WEBHOOKS_EVENT_SOURCE, kind is PING
    body = envelope.build(_ID, kind.name, _TIME, kind.version, data, test=test, source=source)
    return json.loads(body)


def _key(kind: EventType) -> str:
    return kind.name if kind.version == 1 else f"{kind.name} v{kind.version}"


def _request(kind: EventType) -> dict[str, Any]:
    pointer = f"#/webhooks/{quote(_key(kind))}/post/requestBody/content/application~1json/schema"
    return {
        "operationId": f"{kind.name.replace('.', '_')}_v{kind.version}",
        "summary": kind.description,
        # OpenAPI ignores a header parameter named Accept, so it is described in words.
        "description": "Sent with `Accept: */*`, unless the endpoint's own `headers` set `Accept`.",
        "deprecated": kind.deprecated_at is not None,
        "tags": [TAG],
        "parameters": [
            {
                "name": name,
                "in": "header",
                "required": True,
                "description": meaning,
                "schema": {"type": "string"},
            }
            for name, meaning in headers(kind).items()
        ],
        "requestBody": {
            "required": True,
            "content": {
                "application/json": {"schema": body_schema(kind, pointer), "example": example(kind)}
            },
        },
        "responses": _ANSWERS,
    }


def body_schema(kind: EventType, pointer: str) -> dict[str, Any]:
    """`pointer` is the JSON pointer at which this schema will stand in its document."""
    own = {key: rule for key, rule in kind.schema.items() if key not in ("$id", "$schema")}
    always = {
        "id": {"type": "string", "format": "uuid", "description": "Deduplicate on this."},
        "specversion": {"const": "1.0"},
        "source": {"const": settings.WEBHOOKS_EVENT_SOURCE},
        "type": {"const": kind.name},
        "time": {"type": "string", "format": "date-time"},
        "datacontenttype": {"const": "application/json"},
        "version": {"const": kind.version},
        "data": _moved(own, f"{pointer}/properties/data"),
    }
    sometimes = {
        "merchantid": {
            "type": "string",
            "description": "Whose event it is. Only an endpoint with `children` gets it.",
        },
        "subject": {"type": "string"},
        "test": {
            "const": True,
            "description": "On pings, samples and test payments. Never act on one.",
        },
    }
    return {"type": "object", "required": list(always), "properties": always | sometimes}


def _moved(part: Any, pointer: str) -> Any:
    """A schema's references start from its own root, which is no longer the document's."""
    if isinstance(part, list):
        return [_moved(member, pointer) for member in part]
    if not isinstance(part, dict):
        return part
    moved = {key: _moved(member, pointer) for key, member in part.items()}
    if isinstance(reference := part.get("$ref"), str):
        moved["$ref"] = pointer + reference.removeprefix("#")
    return moved
