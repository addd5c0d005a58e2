"""Which operations show a payload, request or answer. A platform key's call to one is recorded.

The exports have entries of their own. A test calls every route, and fails on one that is missing.
"""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from merchants import access_log
from merchants.audit import Actor

# The target of an entry, and the ids of the events that were shown. None if nothing was.
Shown = tuple[object, list[object]] | None
# It takes the answer and the ids in the path.
Reader = Callable[[Any, Mapping[str, Any]], Shown]


def _event(answer: Any, path: Mapping[str, Any]) -> Shown:
    return answer["id"], [answer["id"]]


def _delivery(answer: Any, path: Mapping[str, Any]) -> Shown:
    return answer["id"], [answer["event_id"]]


def _rows(target: str, id_field: str = "id") -> Reader:
    def read(answer: Any, path: Mapping[str, Any]) -> Shown:
        events = [row[id_field] for row in answer["results"]]
        return (path.get("endpoint_id", target), events) if events else None

    return read


def _ping(answer: Any, path: Mapping[str, Any]) -> Shown:
    """Verifying can send a held event in place of a ping. The request's headers say which."""
    sent = answer["attempt"]["request_headers"].get("X-Webhook-Id")
    return path.get("endpoint_id", "Verification"), [sent] if sent else []


OPERATIONS: dict[str, Reader] = {
    "get_event": _event,
    "get_platform_event": _event,
    "get_delivery": _delivery,
    "list_events": _rows("Events"),
    "read_feed": _rows("Feed"),
    "test_endpoint": _ping,
    "verify_endpoint": _ping,
    # It shows no payload, but tells whether each one holds a value that the caller has guessed.
    "try_filters": _rows("Filters", "event_id"),
}


def record(
    actor: Actor, operation: str, merchant_id: str, answer: Any, path: Mapping[str, Any]
) -> None:
    """One entry for the whole answer. That of a repeated `POST` is stored JSON, and counts too."""
    if isinstance(answer, msgspec.Raw):
        answer = msgspec.json.decode(answer)
    if shown := OPERATIONS[operation](answer, path):
        target, events = shown
        # A parent, and the platform's own account, can read one event of another merchant's.
        owner = answer.get("event_merchant_id") or answer.get("merchant_id") or merchant_id
        access_log.record_read(actor, target, owner, operation, events)
