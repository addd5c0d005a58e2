"""Headers that a merchant has us add to each request. Their values are secrets."""

import re
from collections.abc import Mapping

from webhooks.contract.refusals import Invalid

MOST = 10
MAX_NAME = 64
MAX_VALUE = 2048

_NAME = re.compile(r"[A-Za-z0-9-]+")
_VALUE = re.compile(r"[ -~]+")
# A merchant cannot set our own headers, or those that decide how a request is framed, routed or
# decoded.
_RESERVED = re.compile(
    r"(x-)?webhook-.*|content-.*|proxy-.*|ce-.*|user-agent|deprecation|sunset|host|connection"
    r"|keep-alive|transfer-encoding|te|trailer|upgrade|expect|accept-encoding|http2-settings"
)


def check(given: Mapping[str, object]) -> dict[str, str]:
    """The headers as they will be sent. No refusal quotes a value."""
    if len(given) > MOST:
        raise Invalid(f"has {len(given)} headers; the limit is {MOST}.", "headers")
    headers: dict[str, str] = {}
    for typed, value in given.items():
        name = check_name(typed, "headers", within=True)
        field = f"headers.{name}"
        if name.lower() in map(str.lower, headers):
            raise Invalid("is given twice.", field)
        if not isinstance(value, str) or not _VALUE.fullmatch(value.strip()):
            raise Invalid("must be one line of ASCII text, and not empty.", field)
        if len(value.strip()) > MAX_VALUE:
            raise Invalid(f"is longer than {MAX_VALUE:,} characters.", field)
        headers[name] = value.strip()
    return headers


def check_name(typed: str, field: str, *, within: bool = False) -> str:
    """With `within`, `field` holds several headers, and a refusal says which of them is wrong."""
    name = typed.strip()
    # Underscores too, since many servers read X_Webhook_Id as X-Webhook-Id.
    if len(name) > MAX_NAME or not _NAME.fullmatch(name):
        raise Invalid(f"takes only names of 1 to {MAX_NAME} letters, digits or hyphens.", field)
    if _RESERVED.fullmatch(name.lower()):
        reason = "is a header that we set, or that HTTP itself needs."
        raise Invalid(reason, f"{field}.{name}" if within else field)
    return name
