"""The body: raw bytes until verified, then an event."""

import json
from decimal import Decimal
from typing import Any, NoReturn, NotRequired, TypedDict, cast

from payment_webhooks._headers import UUID
from payment_webhooks.errors import BodyNotRawError, MalformedBodyError

Body = bytes | bytearray | memoryview | str

LEADING_ID = b'{"id":"'


class Event(TypedDict):
    """A CloudEvents 1.0 event. Numbers with a fraction are `Decimal`, so 10.10 stays 10.10."""

    id: str
    specversion: str
    source: str
    type: str
    time: str
    datacontenttype: str
    version: int
    data: dict[str, Any]
    # Whose event it is. Only an endpoint with `children` gets it.
    merchantid: NotRequired[str]
    subject: NotRequired[str]
    test: NotRequired[bool]


def raw_bytes(body: Body) -> bytes:
    if not isinstance(body, Body):
        raise BodyNotRawError(
            f"The body is a {type(body).__name__}, so it was already parsed or not yet read. "
            "Pass the raw bytes: request.body in Django, request.get_data() in Flask, "
            "await request.body() in FastAPI."
        )
    if not body:
        raise BodyNotRawError("The body is empty. Has a framework already read or parsed it?")
    return body.encode(errors="surrogatepass") if isinstance(body, str) else bytes(body)


def leading_id(body: bytes) -> str | None:
    """The id that every event starts with, read without a JSON parser."""
    start = len(LEADING_ID)
    found = body[start : start + 36].decode("latin-1")
    quoted = body.startswith(LEADING_ID) and body.startswith(b'"', start + 36)
    return found if quoted and UUID.fullmatch(found) else None


def parse_event(body: bytes) -> Event:
    try:
        return cast(Event, json.loads(body.decode(), parse_float=Decimal, parse_constant=_refuse))
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise MalformedBodyError("The body is signed, but is not JSON in UTF-8.") from error


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"JSON has no {constant}")
