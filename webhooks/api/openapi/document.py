"""Putting the document together."""

from functools import cache
from typing import Any

from drf_spectacular.generators import SchemaGenerator

from webhooks.api.openapi import examples, outgoing
from webhooks.brand import identity

_INTRODUCTION = """\
Tells merchants about their payments: signed webhooks, retried for 24 hours.

- Send `Authorization: Bearer <key>`. Routes under `/v1/merchants` take a merchant's key, and \
those under `/v1/platform` a platform key. With `Merchant-Id`, that acts for a merchant.
- Errors are RFC 9457 problem documents, whose `detail` names the field and the fix. \
Unknown fields and query parameters are refused.
- Send an `Idempotency-Key` with a `POST`, and it is safe to repeat.
- Lists are newest first. A page ends early at 8 MiB, so follow `next` until it is null.
- Times are ISO 8601, in UTC unless they have an offset.
- By default a merchant can make 100 requests a second, and 60 a minute that send something.
"""
_KEYS = {
    "MerchantKey": {"type": "http", "scheme": "bearer", "description": "Starts with `whmk_`."},
    "PlatformKey": {"type": "http", "scheme": "bearer", "description": "Starts with `whpk_`."},
}


def build() -> dict[str, Any]:
    """The routes never change while we run, but the catalogue can."""
    return {**_routes(), "webhooks": outgoing.describe()}


@cache
def _routes() -> dict[str, Any]:
    document: dict[str, Any] = SchemaGenerator().get_schema(public=True)  # type: ignore[no-untyped-call]
    document["info"] |= {"title": identity.title(), "description": _INTRODUCTION}
    document["components"]["securitySchemes"] = _KEYS
    for name, example in examples.BY_SCHEMA.items():
        document["components"]["schemas"][name]["examples"] = [example]
    return document


def documented_routes(endpoints: list[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    """A hook for drf-spectacular: each route once, and the merchants' first."""
    once = [endpoint for endpoint in endpoints if not endpoint[0].endswith("/")]
    return sorted(once, key=lambda endpoint: not endpoint[0].startswith("/v1/merchants"))
