"""The `Idempotency-Key` header: which calls are the same call, and how a repeat is answered."""

import hashlib
import hmac
import json
from collections.abc import Mapping
from enum import Enum, auto
from typing import Any

import msgspec
from django.views.decorators.debug import sensitive_variables
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request
from rest_framework.response import Response

from webhooks.contract import typed_input
from webhooks.http.json_body import JsonRenderer
from webhooks.http.stored_answers import KEY_HEADER, Answer

REPLAYED_HEADER = "Idempotent-Replayed"


class Storing(Enum):
    """When a `POST` route stores its answer. See `http.stored_answers` for the first two."""

    WITH_THE_EFFECT = auto()
    AFTER_THE_EFFECT = auto()
    NEVER = auto()


def parameter(description: str) -> OpenApiParameter:
    return OpenApiParameter(KEY_HEADER, str, OpenApiParameter.HEADER, description=description)


PARAMETER = parameter(
    "Up to 255 characters, such as a new UUID. For 24 hours, a repeat with the same API key and "
    f"path has no effect and gets the first 2xx answer, with `{REPLAYED_HEADER}: true`. "
    "A repeat with another body gets 409."
)


def key_of(request: Request) -> str | None:
    return typed_input.optional_line(request.headers.get(KEY_HEADER), KEY_HEADER)


def call_id(*scope: object) -> str:
    return hashlib.sha256(_canonical(scope)).hexdigest()


@sensitive_variables()
def fingerprint(request: Request, fields: Mapping[str, Any]) -> str:
    """A body can hold a weak password, which a plain hash would let a database's reader guess.

    So the hash is keyed with the caller's API key, which the database does not hold.
    """
    token = request.headers["Authorization"].split()[-1]
    return hmac.new(token.encode(), _canonical(fields), "sha256").hexdigest()


def to_answer(response: Response) -> Answer:
    return Answer(response.status_code, JsonRenderer().render(response.data).decode() or "null")


def to_response(answer: Answer) -> Response:
    headers = {REPLAYED_HEADER: "true"} if answer.replayed else None
    return Response(msgspec.Raw(answer.body), answer.status, headers=headers)


def _canonical(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, default=repr).encode()
