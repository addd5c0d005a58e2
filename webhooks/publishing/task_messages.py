"""Reading a message from the publish queue: its bytes become events, or a reason to reject it.

Celery drops a message that it cannot decode or route, and some crash its worker. A publish message
is the only copy of a payment's event, so we decode these ourselves. Nothing here touches a broker
or a database, and only JSON is ever parsed: loading a pickle would run its sender's code.
"""

import base64
import bz2
import json
import lzma
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple

from kombu.utils.json import object_hook

from webhooks.contract import typed_input
from webhooks.contract.refusals import Invalid

PUBLISH, PUBLISH_BATCH = TASKS = ("webhooks.publish", "webhooks.publish_batch")
MAX_DECOMPRESSED_BYTES = 64 * 1024 * 1024

# Where a message has the signatures that are to follow it, in the order of `Workflow`'s fields.
_SIGNATURES = ("callbacks", "errbacks", "chain")
# Not kombu's own functions, which cannot stop at a limit.
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    # kombu writes zlib's header under this name. Adding 32 accepts gzip's header as well.
    "application/x-gzip": lambda: zlib.decompressobj(zlib.MAX_WBITS + 32),
    "application/x-bz2": bz2.BZ2Decompressor,
    "application/x-lzma": lzma.LZMADecompressor,
}
# `json.loads` would otherwise build a decoder for each call.
_decoder: Any = cache(json.JSONDecoder)


class Workflow(NamedTuple):
    """The signatures that a task's sender wants to follow it."""

    task_id: str
    root_id: str
    # Those given with `link`, and with `link_error`.
    callbacks: list[Any]
    errbacks: list[Any]
    # The rest of its chain, last step first.
    chain: list[Any]


@dataclass(slots=True)
class Message:
    task_id: str
    # Each has an idempotency key, but is otherwise unchecked.
    events: list[object] = field(default_factory=list)
    # If set, why the whole message is rejected. Any events in it can still be replayed.
    fault: str = ""
    raw: bytes | None = None
    # As much as could be decoded, to show staff when no event could be read.
    body: object = None
    eta: datetime | None = None
    traceparent: str = ""
    workflow: Workflow | None = None


class _Call(NamedTuple):
    headers: dict[str, Any]
    arguments: list[object]
    keywords: dict[str, object]
    workflow: dict[str, Any]


def read(raw: bytes, default_id: str, now: datetime) -> Message:
    """Decode any bytes, without raising.

    `default_id` stands in for a missing task id, and so for the idempotency key. It must be the
    same each time that this message is read, and differ from every other message's.
    """
    message = Message(default_id, raw=raw, body=raw)
    try:
        _decode(raw, message, now)
    except Invalid as refusal:
        message.fault = str(refusal)
    except Exception as error:
        # The same bytes would fail the same way again, so they must not go back on the queue.
        message.fault = f"Reading the message failed ({type(error).__name__})."
    return message


def of_call(
    name: str, task_id: str, arguments: Sequence[object], keywords: Mapping[str, object]
) -> Message:
    """The same for a task that Celery has already decoded."""
    message = Message(task_id)
    try:
        _read_call(message, name, arguments, keywords)
    except Invalid as refusal:
        message.fault = str(refusal)
    return message


def _decode(raw: bytes, message: Message, now: datetime) -> None:
    call = _unpack(raw, message, fraction=Decimal)
    if any(map(call.workflow.get, _SIGNATURES)):
        # An event keeps its digits, but another task must get the floats that its sender gave.
        message.workflow = _workflow_of(_unpack(raw, message, fraction=float), message.task_id)
    _read_call(message, call.headers.get("task"), call.arguments, call.keywords)
    eta, expires = _time_in(call.headers, "eta"), _time_in(call.headers, "expires")
    if expires and expires < now:
        raise Invalid(f"The task expired at {expires.isoformat()}, before it could be published.")
    message.eta, message.traceparent = eta, str(call.headers.get("traceparent") or "")


def _unpack(raw: bytes, message: Message, fraction: type) -> _Call:
    headers: dict[str, Any] = {}
    workflow: Any
    body = _parse(raw, "The message", fraction)
    if isinstance(body, dict) and "body" in body:
        headers = _as_object(body.get("headers"))
        message.task_id = _id_in(headers) or message.task_id
        body = _open_envelope(body, headers, message, fraction)

    if isinstance(body, dict) and body.keys() & {"task", "args", "kwargs"}:
        # Task protocol 1 has in its body what protocol 2 has in its headers.
        headers = body | headers
        message.task_id = _id_in(headers) or message.task_id
        arguments, keywords, workflow = body.get("args"), body.get("kwargs"), body
    elif isinstance(body, list) and len(body) in (2, 3) and isinstance(body[0], list | None):
        arguments, keywords, workflow = [*body, None][:3]
    elif isinstance(body, list):
        arguments, keywords, workflow = [body], None, None
    else:
        arguments, keywords, workflow = None, body, None
    if not isinstance(arguments, list | None) or not isinstance(keywords, dict | None):
        raise Invalid("The message holds neither a task's arguments nor an event.")
    return _Call(headers, arguments or [], keywords or {}, _as_object(workflow))


def _workflow_of(call: _Call, task_id: str) -> Workflow:
    signatures = (call.workflow.get(name) for name in _SIGNATURES)
    lists = (each if isinstance(each, list) else [] for each in signatures)
    return Workflow(task_id, str(call.headers.get("root_id") or task_id), *lists)


def _open_envelope(
    envelope: dict[str, Any], headers: dict[str, Any], message: Message, fraction: type
) -> object:
    text = envelope["body"]
    if not isinstance(text, str):
        return text
    body = text.encode(errors="surrogatepass")
    # A hand-made envelope may not say that its body is base64, but base64 never starts like JSON.
    if not body.lstrip().startswith((b"[", b"{")):
        with suppress(ValueError):
            body = base64.b64decode(b"".join(body.split()), validate=True)
    if compression := headers.get("compression"):
        body = _decompress(body, str(compression))
    message.body, content_type = body, _quoted(envelope.get("content-type"))
    return _parse(body, f"The body, of content type {content_type},", fraction)


def _decompress(body: bytes, compression: str) -> bytes:
    if compression not in _DECOMPRESSORS:
        raise Invalid(f"The body is compressed as {_quoted(compression)}. Use gzip, bzip2 or xz.")
    try:
        plain: bytes = _DECOMPRESSORS[compression]().decompress(body, MAX_DECOMPRESSED_BYTES + 1)
    except (zlib.error, lzma.LZMAError, OSError):
        raise Invalid(f"The body cannot be decompressed as {compression}.") from None
    if len(plain) > MAX_DECOMPRESSED_BYTES:
        raise Invalid(f"The body is over {MAX_DECOMPRESSED_BYTES:,} bytes once decompressed.")
    return plain


def _parse(text: bytes, what: str, fraction: type) -> Any:
    # The hook costs a call for every object, and few messages have a value that needs it.
    hook = _python_value if b"__type__" in text else None
    try:
        return json.loads(text, cls=_decoder, parse_float=fraction, object_hook=hook)
    except (ValueError, ArithmeticError, RecursionError) as error:
        cause = str(error) if isinstance(error, json.JSONDecodeError) else type(error).__name__
        raise Invalid(
            f"{what} is not JSON that we can read ({cause}). Send it with Celery's json serializer."
        ) from None


def _python_value(members: dict[str, Any]) -> object:
    """kombu writes a Decimal, datetime or UUID as an object with `__type__` and `__value__`.

    Any other object with those keys is the publisher's own data.
    """
    try:
        return object_hook(members)
    except (ValueError, TypeError, AttributeError, ArithmeticError):
        return members


def _read_call(
    message: Message, name: object, arguments: Sequence[object], keywords: Mapping[str, object]
) -> None:
    message.body = {"args": arguments, "kwargs": keywords}
    known = name in TASKS
    if name == PUBLISH_BATCH or (not known and (arguments or "events" in keywords)):
        usage = f"{PUBLISH_BATCH} takes one argument, events, which is a list."
        values = [*arguments, *keywords.values()]
        if len(values) == 1 and keywords.keys() <= {"events"} and isinstance(values[0], list):
            usage = ""
            message.events = [
                _with_key(event, f"{message.task_id}:{index}")
                for index, event in enumerate(values[0])
            ]
    elif arguments:
        usage = f"{PUBLISH} takes keyword arguments only."
    else:
        usage, message.events = "", [_with_key(keywords, message.task_id)]
    if name and not known:
        raise Invalid(f"There is no task {_quoted(name)}. Use {PUBLISH} or {PUBLISH_BATCH}.")
    if usage:
        raise Invalid(usage)


def _with_key(event: object, default: str) -> object:
    """The task's id is the default key, so a message that is delivered twice is one event."""
    if isinstance(event, Mapping) and typed_input.is_blank(event.get("idempotency_key")):
        return {**event, "idempotency_key": default}
    return event


def _id_in(headers: dict[str, Any]) -> str:
    return "" if typed_input.is_blank(headers.get("id")) else str(headers["id"])


def _time_in(headers: dict[str, Any], name: str) -> datetime | None:
    value = headers.get(name)
    return typed_input.moment(value, name) if value else None


def _as_object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _quoted(value: object) -> str:
    return ascii(str(value)[:80])
