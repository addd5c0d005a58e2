"""The rules for an endpoint's URL. Nothing here looks a name up."""

import re
import string
from collections.abc import Sequence
from urllib.parse import SplitResult, quote, unquote_plus, urlsplit

import idna

from webhooks.contract import addresses, typed_input
from webhooks.contract.refusals import Invalid

MAX_LENGTH = 2048
SECRET_PARAMETERS = frozenset({"token", "access_token", "api_key", "apikey", "secret", "password"})
_LABEL = re.compile(r"[a-z0-9_-]{1,63}")
_BRACKETED = re.compile(r"\[[^\]]+\](:\d*)?")


def normalise(text: str, allowed: Sequence[addresses.Network], *, allow_http: bool) -> str:
    """The URL as it will be sent, or `Invalid` with the reason."""
    try:
        parts = urlsplit(typed_input.line(text, "url", MAX_LENGTH))
        port = parts.port
    except ValueError:
        raise Invalid("has a malformed host or port.", "url") from None
    if parts.scheme != "https" and not (allow_http and parts.scheme == "http"):
        raise Invalid("must start with https://.", "url")
    if port == 0:
        raise Invalid("has port 0; use one from 1 to 65535.", "url")
    _refuse_secrets(parts)

    host = _host(parts, allowed)
    # A fragment is never sent. Escapes that are already there stay as they were typed.
    target = parts.path + (f"?{parts.query}" if parts.query else "")
    url = f"{parts.scheme}://{host}{f':{port}' if port else ''}{quote(target, string.punctuation)}"
    return typed_input.line(url, "url", MAX_LENGTH)


def without_query(url: str) -> str:
    """For logs and emails, since a query can hold something private."""
    return url.partition("?")[0]


def same_host(url: str, other: str) -> bool:
    """Another port counts as another host, since another server can be behind it."""
    return _origin(url) == _origin(other)


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (80 if parts.scheme == "http" else 443)


def _refuse_secrets(parts: SplitResult) -> None:
    advice = "URLs end up in logs; verify our signature instead."
    if "@" in parts.netloc:
        raise Invalid(f"must not hold credentials. {advice}", "url")
    for parameter in re.split("[&;]", parts.query):
        name = unquote_plus(parameter.partition("=")[0]).strip().lower()
        if name in SECRET_PARAMETERS:
            raise Invalid(f"must not have a query parameter named '{name}'. {advice}", "url")


def _host(parts: SplitResult, allowed: Sequence[addresses.Network]) -> str:
    host = parts.hostname or ""
    if "[" in parts.netloc and not (":" in host and _BRACKETED.fullmatch(parts.netloc)):
        raise Invalid("has a malformed host or port.", "url")
    if ":" not in host:
        host = _ascii_name(host)
    address = addresses.literal(host.removesuffix("."))
    if address is None:
        if ":" in host or host.removesuffix(".").rpartition(".")[2].isdigit():
            raise Invalid("has a malformed IP address.", "url")
        return host
    if "%" in host or not addresses.is_permitted(address, allowed):
        raise Invalid(f"points to {address}, which is not a public address.", "url")
    if not addresses.may_connect(address, parts.scheme, allowed):
        raise Invalid("must start with https:// for a public address.", "url")
    return f"[{address}]" if address.version == 6 else str(address)


def _ascii_name(host: str) -> str:
    # Label by label, because IDNA refuses the underscores that real host names have.
    try:
        labels = idna.uts46_remap(host, std3_rules=False).split(".")
        name = ".".join(part if part.isascii() else idna.alabel(part).decode() for part in labels)
    except idna.IDNAError as error:
        raise Invalid(f"has a host name that is not valid: {error}.", "url") from None
    if len(name) > 253 or not all(map(_LABEL.fullmatch, name.removesuffix(".").split("."))):
        raise Invalid("needs a valid host name, as in https://example.com/webhooks.", "url")
    return name
