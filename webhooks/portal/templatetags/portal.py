"""How values look on the portal's pages."""

import re
from collections.abc import Mapping
from datetime import datetime

import pygments
from django import template
from django.utils.html import format_html, format_html_join
from django.utils.safestring import mark_safe
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from webhooks.health import endpoint_notices
from webhooks.support import explanations, wording

# Colouring takes time, and adds little to a long text.
MOST_COLOURED = 32_768

register = template.Library()

register.filter(wording.status)
register.filter(wording.moment)
register.filter(wording.counted)
register.filter(wording.percentage)
register.filter(wording.tone_of)
register.filter(wording.masked)
register.filter(explanations.of_outcome)
register.filter(endpoint_notices.latest_errors)


@register.filter
def ago(time: datetime) -> str:
    exact = f"{time:%Y-%m-%d %H:%M:%S} UTC"
    return format_html(
        '<time datetime="{}" title="{}">{}</time>', time.isoformat(), exact, wording.relative(time)
    )


@register.filter
def code(text: str, language: str = "text") -> str:
    lexer = get_lexer_by_name(language if len(text) <= MOST_COLOURED else "text")
    escaped = pygments.highlight(text, lexer, HtmlFormatter(nowrap=True))
    return _block(mark_safe(escaped))  # noqa: S308


@register.filter
def text(raw: bytes | memoryview) -> str:
    return bytes(raw).decode(errors="replace")


@register.filter
def body(raw: str) -> str:
    shown = wording.masked(raw)
    return code(as_json, "json") if (as_json := wording.indented(shown)) else code(shown)


@register.filter
def headers(by_name: Mapping[str, str]) -> str:
    fields = (map(wording.masked, field) for field in by_name.items())
    return _block(format_html_join("\n", '<span class="nt">{}</span>: {}', fields))


@register.filter
def address(url: object) -> str:
    """A URL that a narrow screen breaks at its slashes."""
    return format_html_join(
        mark_safe("<wbr>"), "{}", zip(re.split(r"(?<=[^/:])(?=[/?])", str(url)))
    )


def _block(markup: str) -> str:
    return format_html('<pre class="code" tabindex="0">{}</pre>', markup)
