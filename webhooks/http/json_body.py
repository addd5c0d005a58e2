"""JSON in and out, whatever Content-Type and Accept say."""

import codecs
import re
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from django.http import HttpRequest
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request

from webhooks.contract import payloads
from webhooks.contract.refusals import Invalid, TooLarge

MAX_BYTES = 64 * 1024
NOT_AN_OBJECT = "must be a JSON object."
CUT_SHORT = "was cut short or wrongly chunked. Send it again."
# Other values are let through, since some clients put a charset in this header.
_COMPRESSION = re.compile(r"\b(gzip|deflate|br|zstd|compress)\b", re.IGNORECASE)

_ENCODER = msgspec.json.Encoder(decimal_format="number")


class Compressed(Invalid):
    """The body has a `Content-Encoding` that we do not read."""


def read(request: Request, limit: int) -> bytes:
    return without_padding(exact_bytes(request, limit))


def without_padding(raw: bytes) -> bytes:
    """An empty body stands for `{}`."""
    return raw.removeprefix(codecs.BOM_UTF8).strip() or b"{}"


def exact_bytes(request: HttpRequest | Request, limit: int) -> bytes:
    raw = up_to(request, limit)
    refuse_compressed(raw, request.META.get("HTTP_CONTENT_ENCODING", ""))
    return raw


def up_to(request: HttpRequest | Request, limit: int) -> bytes:
    """The body as it was sent. `whole_bodies` has seen to it that it has a length."""
    if declares_over(request, limit):
        raise too_large(limit)
    raw: bytes = request.read(limit)
    return raw


def declares_over(request: HttpRequest | Request, limit: int) -> bool:
    declared = request.META.get("CONTENT_LENGTH") or ""
    return declared.isdecimal() and (len(declared) > 20 or int(declared) > limit)


def too_large(limit: int) -> TooLarge:
    return TooLarge(f"is over the limit of {limit:,} bytes.", "body")


def refuse_compressed(raw: bytes, content_encoding: str) -> None:
    if raw and (coding := _COMPRESSION.search(content_encoding)):
        reason = f"{coding[0]} is not supported. Send the body uncompressed."
        raise Compressed(reason, "Content-Encoding")


def fields(raw: bytes) -> dict[str, Any]:
    with payloads.refusing_bad_json("body"):
        value = payloads.parse(raw)
    if not isinstance(value, dict):
        raise Invalid(NOT_AN_OBJECT, "body")
    return value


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
        return b"" if data is None else _ENCODER.encode(data)


class AlwaysJson(BaseContentNegotiation):
    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type
