"""The platform's logo and colours. They are files of ours, since pages allow no inline style."""

import mimetypes
from functools import cache
from pathlib import Path

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

from webhooks.brand import palette

# How long after a deploy a browser may still show the earlier logo and colours.
CACHED_SECONDS = 600

_read = cache(Path.read_bytes)
# Python's own table has this only from 3.13.
mimetypes.add_type("image/webp", ".webp")


@require_safe
@cache_control(public=True, max_age=CACHED_SECONDS)
def logo(request: HttpRequest) -> HttpResponse:
    file = settings.WEBHOOKS_BRAND_LOGO
    if isinstance(file, Path):
        response = HttpResponse(_read(file), content_type=mimetypes.guess_type(file)[0])
    else:
        response = _in_color(request, "icon.svg", "image/svg+xml")
    # An SVG that is opened by itself could otherwise run a script on our origin.
    response["Content-Security-Policy"] = "sandbox"
    return response


@require_safe
@cache_control(public=True, max_age=CACHED_SECONDS)
def colors(request: HttpRequest) -> HttpResponse:
    return _in_color(request, "colors.css", "text/css")


def _in_color(request: HttpRequest, template: str, content_type: str) -> HttpResponse:
    if not settings.WEBHOOKS_BRAND_COLOR:
        raise Http404
    shades = palette.around(settings.WEBHOOKS_BRAND_COLOR)._asdict()
    return render(request, f"webhooks/brand/{template}", shades, content_type)
