"""The catalogue as an AsyncAPI 3 document: one channel, and a message for each version."""

from typing import Any

from django.conf import settings

from webhooks.api.openapi import outgoing
from webhooks.brand import identity
from webhooks.catalogue import listing
from webhooks.catalogue.listing import Entry

_CHANNEL = "#/channels/endpoint"
_INTRODUCTION = """\
The signed requests that a merchant's endpoint receives. Each body is a CloudEvents 1.0 event.
An endpoint gets each type in the one version that it is pinned to. Drafts are left out.
"""


def build() -> dict[str, Any]:
    entries = {
        f"{entry.kind.name}.v{entry.kind.version}": entry
        for versions in [
            *listing.public_types().values(),
            [listing.alone(outgoing.PING)],
        ]
        for entry in versions
        if entry.kind.live
    }
    by_type: dict[str, list[dict[str, str]]] = {}
    for id, entry in entries.items():
        by_type.setdefault(entry.kind.name, []).append({"$ref": f"{_CHANNEL}/messages/{id}"})
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": identity.title(),
            "version": "1",
            "description": _INTRODUCTION,
            "externalDocs": {"url": f"{settings.WEBHOOKS_PUBLIC_URL}/catalogue"},
        },
        "defaultContentType": "application/json",
        "channels": {
            "endpoint": {
                "address": None,
                "description": "The HTTPS URL that the merchant has registered.",
                "messages": {id: {"$ref": f"#/components/messages/{id}"} for id in entries},
            }
        },
        "operations": {
            name: {
                "action": "send",
                "channel": {"$ref": _CHANNEL},
                "messages": messages,
                "bindings": {"http": {"method": "POST", "bindingVersion": "0.3.0"}},
            }
            for name, messages in by_type.items()
        },
        "components": {"messages": {id: _message(id, entry) for id, entry in entries.items()}},
    }


def _message(id: str, entry: Entry) -> dict[str, Any]:
    kind, headers = entry.kind, outgoing.headers(entry.kind)
    message: dict[str, Any] = {
        "name": kind.name,
        "title": str(kind),
        "summary": kind.description,
        "headers": {
            "type": "object",
            "required": list(headers),
            "properties": {
                name: {"type": "string", "description": meaning}
                for name, meaning in headers.items()
            },
        },
        "payload": outgoing.body_schema(kind, f"#/components/messages/{id}/payload"),
        "examples": [{"payload": outgoing.example(kind)}],
        "x-status": kind.status.value,
    }
    if entry.changes:
        listed = "".join(f"\n- {change}" for change in entry.changes)
        message["description"] = f"Changes from version {entry.previous}:\n{listed}"
    if kind.deprecated_at:
        message |= {"deprecated": True, "x-deprecated-at": kind.deprecated_at}
    if kind.sunset_at:
        message["x-sunset-at"] = kind.sunset_at
    return message
