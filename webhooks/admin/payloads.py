"""Showing what publishers and receivers wrote, to those who may see it, without secrets."""

import re
from contextlib import suppress

import msgspec
from django.utils.html import format_html

from webhooks.support.wording import HIDDEN, masked

__all__ = ["HIDDEN", "masked"]

PERMISSION = "desk.view_payloads"

_CREDENTIAL_HEADER = re.compile(r"cookie|authorization|token|secret|api-?key", re.IGNORECASE)
# It ends at a space, a quote or a tag. A backslash is part of it only in JSON's \/ and \u0026.
_QUERY = re.compile(r"""\?(?:[^\s"<>\\]|\\[/u])+""")


def answered(text: str) -> str:
    """What a receiver wrote. Redirects and error pages often repeat its URL's hidden query."""
    return masked(_QUERY.sub(f"?{HIDDEN}", text))


def headers(by_name: dict[str, str]) -> str:
    return block(
        "\n".join(
            f"{name}: {HIDDEN if _CREDENTIAL_HEADER.search(name) else answered(value)}"
            for name, value in by_name.items()
        )
    )


def indented(raw: bytes | memoryview | str) -> str:
    """JSON keeps its digits and key order. Anything else is shown as it is."""
    data = raw.encode() if isinstance(raw, str) else bytes(raw)
    with suppress(msgspec.DecodeError, RecursionError):
        data = msgspec.json.format(data, indent=2)
    return block(data.decode(errors="replace"))


def block(text: str) -> str:
    return format_html('<pre class="block" tabindex="0">{}</pre>', masked(text))
