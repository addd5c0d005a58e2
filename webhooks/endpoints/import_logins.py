"""Turning the login in an imported URL into an `Authorization` header. No refusal quotes it.

The header is what the old system's HTTP client made of that URL, so the receiver sees no change.
Unlike a URL, a header's value is stored encrypted and never shown.
"""

import base64
import re
from urllib.parse import unquote_to_bytes

from django.views.decorators.debug import sensitive_variables

from webhooks.contract import custom_headers, typed_input, urls
from webhooks.contract.refusals import Invalid

HEADER = "Authorization"

# The login reaches to the last @ before the path, since passwords often hold one unescaped.
_PARTS = re.compile(r"(?P<scheme>\w+://)(?:(?P<login>[^/?#]*)@)?(?P<host>[^/?#]*)(?P<rest>.*)")
# What stands before the path when that is surely a host, and not the start of a login.
_SURELY_A_HOST = re.compile(r"[^:]*|(.+\..+|\[.+\]|localhost):\d+", re.IGNORECASE)
_UNESCAPED = (
    "seems to have a login with /, ?, # or \\ in it, which hides where the host begins. "
    "Write those as %2F, %3F, %23 and %5C."
)


@sensitive_variables()
def split(cell: str) -> tuple[str, str | None]:
    """The URL without its login, and the header's value if it had one."""
    parts = _PARTS.fullmatch(typed_input.line(cell, "url", urls.MAX_LENGTH))
    if parts is None:
        return cell, None
    login = parts["login"] or ""
    if "\\" in login or ("@" in parts["rest"] and not _SURELY_A_HOST.fullmatch(parts["host"])):
        raise Invalid(_UNESCAPED, "url")
    url = parts["scheme"] + parts["host"] + parts["rest"]
    user, _, password = map(unquote_to_bytes, login.partition(":"))
    if not (user or password):
        return url, None
    if b":" in user:
        raise Invalid("has a colon in its user name, which a Basic login cannot carry.", "url")
    if b"***" in password:
        raise Invalid("has a password that is masked with asterisks. Export the real one.", "url")
    return url, f"Basic {base64.b64encode(user + b':' + password).decode()}"


@sensitive_variables()
def add_to(headers: dict[str, str], authorization: str) -> dict[str, str]:
    for name, value in headers.items():
        if name.lower() == HEADER.lower():
            if value != authorization:
                raise Invalid(f"has a login, and headers has another {HEADER}. Remove one.", "url")
            return headers
    return custom_headers.check(headers | {HEADER: authorization})
