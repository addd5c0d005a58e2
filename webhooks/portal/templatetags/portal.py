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
from webhooks.portal import addresses
from webhooks.portal.models import Visit
from webhooks.support import explanations, wording

# Colouring takes time, and adds little to a long text.
MOST_COLOURED = 32_768

register = template.Library()

register.filter(wording.status)
register.filter(wording.endpoint_name)
register.filter(wording.short_id)
register.filter(wording.moment)
register.filter(wording.counted)
register.filter(wording.percentage)
register.filter(wording.tone_of)
register.filter(wording.masked)
register.filter(explanations.of_outcome)
register.filter(endpoint_notices.latest_errors)


@register.simple_tag(takes_context=True)
def page_url(context: template.Context, name: str, *ids: object) -> str:
    """Use it in place of Django's `url`, so that the link stays with this page's merchant."""
    return addresses.url(context.get("handle"), name, *ids)


@register.simple_tag(takes_context=True)
def this_page(context: template.Context) -> str:
    """The `action` of a form that is sent to its own page."""
    match = context["request"].resolver_match
    ids = (id for name, id in match.kwargs.items() if name != "handle")
    return page_url(context, match.url_name, *ids)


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
def shown_to(url: str, visit: Visit) -> str:
    """An endpoint's URL. If staff made the visit's link, its query is hidden as it is in admin."""
    return wording.address(url) if visit.made_by_id else url


@register.filter
def address(url: object) -> str:
    """A URL that a narrow screen breaks at its slashes."""
    return format_html_join(
        mark_safe("<wbr>"), "{}", zip(re.split(r"(?<=[^/:])(?=[/?])", str(url)))
    )


def _block(markup: str) -> str:
    return format_html('<pre class="code" tabindex="0">{}</pre>', markup)
