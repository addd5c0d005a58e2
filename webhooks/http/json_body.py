"""JSON in and out, whatever Content-Type and Accept say, with payloads passed through as bytes."""

import codecs
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

import msgspec
from django.http import HttpRequest
from gunicorn.http.errors import ParseException
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request

from webhooks.contract import payloads
from webhooks.contract.refusals import Invalid, TooLarge

MAX_BYTES = 64 * 1024
NOT_AN_OBJECT = "must be a JSON object."
# Other values are let through, since some clients put a charset in this header.
_COMPRESSION = re.compile(r"\b(gzip|deflate|br|zstd|compress)\b", re.IGNORECASE)

_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_items = msgspec.json.Decoder(list[msgspec.Raw]).decode
_MALFORMED = (ValueError, RecursionError, msgspec.DecodeError)


class Compressed(Invalid):
    """The body has a `Content-Encoding` that we do not read."""


def read(request: Request, limit: int) -> bytes:
    """The body, or `{}` when there is none."""
    return exact_bytes(request, limit).removeprefix(codecs.BOM_UTF8).strip() or b"{}"


def exact_bytes(request: HttpRequest | Request, limit: int) -> bytes:
    """The body as it was sent. Reading stops at `limit`."""
    too_large = TooLarge(f"is over the limit of {limit:,} bytes for this route.", "body")
    declared = request.META.get("CONTENT_LENGTH") or ""
    if declared.isdecimal() and (len(declared) > 20 or int(declared) > limit):
        raise too_large
    # Django takes a chunked body, which declares no length, for an empty one.
    chunked = not declared and request.META.get("wsgi.input_terminated")
    try:
        raw: bytes = (request.META["wsgi.input"] if chunked else request).read(limit + 1)
    except (OSError, ParseException):
        raise Invalid("was cut short or wrongly chunked. Send it again.", "body") from None
    if len(raw) > limit:
        raise too_large
    if raw and (coding := _COMPRESSION.search(request.META.get("HTTP_CONTENT_ENCODING", ""))):
        reason = f"{coding[0]} is not supported. Send the body uncompressed."
        raise Compressed(reason, "Content-Encoding")
    return raw


def fields(raw: bytes) -> dict[str, Any]:
    with payloads.refusing_bad_json("body"):
        value = payloads.parse(raw)
    if not isinstance(value, dict):
        raise Invalid(NOT_AN_OBJECT, "body")
    return value


def event(raw: bytes | msgspec.Raw, path: str = "") -> dict[str, Any]:
    """One event's fields, with its payloads left as the bytes that the publisher wrote."""
    try:
        return {
            name: value if name in ("data", "versions") else msgspec.json.decode(value)
            for name, value in _members(raw).items()
        }
    except _MALFORMED as error:
        _explain(bytes(raw), path, error)


def events(raw: bytes) -> list[dict[str, Any]]:
    try:
        members = _members(raw)
    except _MALFORMED as error:
        _explain(raw, "", error)
    for name in members.keys() - {"events"}:
        raise Invalid('is not a field. A batch is {"events": [...]}.', name)
    try:
        items = _items(members["events"])
    except (KeyError, msgspec.ValidationError):
        raise Invalid("must be a list of events.", "events") from None
    return [event(item, f"events[{index}]") for index, item in enumerate(items)]


def _explain(raw: bytes, path: str, error: Exception) -> NoReturn:
    """Find the field at fault. msgspec names none, and calls a lone surrogate "truncated"."""
    with payloads.refusing_bad_json(path or "body"):
        lenient = json.loads(raw.decode())
    if not isinstance(lenient, dict):
        raise Invalid(NOT_AN_OBJECT, path or "body")
    for field, value in _fields_of(lenient, path):
        with payloads.refusing_bad_json(field):
            payloads.parse(json.dumps(value).encode())
    raise Invalid(f"is not valid JSON: {error}.", path or "body")


def _fields_of(members: dict[str, Any], path: str) -> Iterable[tuple[str, object]]:
    for name, value in members.items():
        if not path and name == "events" and isinstance(value, list):
            for index, item in enumerate(value):
                yield from _fields_of(item if isinstance(item, dict) else {}, f"events[{index}]")
        else:
            yield f"{path}.{name}" if path else name, value


class JsonRenderer(BaseRenderer):
    media_type = "application/json"
    format = "json"
    charset = None

    def render(
        self,
        data: Any,
        accepted_media_type: str | None = None,
        renderer_context: Mapping[str, Any] | None = None,
    ) -> bytes:
        return b"" if data is None else msgspec.json.encode(data)


class AlwaysJson(BaseContentNegotiation):
    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type
