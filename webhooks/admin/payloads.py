"""Showing what publishers and receivers wrote, to those who may see it, without secrets."""

import re

from django.utils.html import format_html

from webhooks.support import wording

PERMISSION = "desk.view_payloads"

_CREDENTIAL_HEADER = re.compile(r"cookie|authorization|token|secret|api-?key", re.IGNORECASE)


def headers(by_name: dict[str, str]) -> str:
    shown = {
        name: wording.HIDDEN if _CREDENTIAL_HEADER.search(name) else wording.answered(value)
        for name, value in by_name.items()
    }
    return block("\n".join(f"{name}: {value}" for name, value in shown.items()))


def indented(raw: bytes | memoryview | str) -> str:
    text = raw if isinstance(raw, str) else bytes(raw).decode(errors="replace")
    return block(wording.indented(text) or text)


def block(text: str) -> str:
    return format_html('<pre class="block" tabindex="0">{}</pre>', wording.masked(text))
