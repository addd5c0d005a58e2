"""The portal inside a frame on the platform's own dashboard.

Browsers refuse ordinary cookies to a frame from another site, but take partitioned ones, which they
keep apart for each site that frames us. So in a frame, and only there, every cookie is partitioned:
the session's, Django's for CSRF, and the one that carries messages.
"""

from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase

from webhooks.contract import origins, typed_input, urls
from webhooks.contract.refusals import Invalid

_PORTAL = "/portal/"

Handler = Callable[[HttpRequest], HttpResponseBase]


def is_framed(request: HttpRequest) -> bool:
    in_frame = request.headers.get("Sec-Fetch-Dest") in ("iframe", "frame")
    return in_frame and bool(settings.WEBHOOKS_PORTAL_ORIGINS)


def ancestors() -> str:
    """The value of `frame-ancestors` in a page's Content-Security-Policy."""
    return " ".join(settings.WEBHOOKS_PORTAL_ORIGINS) or "'none'"


def middleware(answer: Handler) -> Handler:
    """It must be listed before those that set cookies and `X-Frame-Options`."""

    def fit_for_a_frame(request: HttpRequest) -> HttpResponseBase:
        response = answer(request)
        if not (settings.WEBHOOKS_PORTAL_ORIGINS and request.path.startswith(_PORTAL)):
            return response
        # That header cannot list origins, so the policy takes its place.
        del response["X-Frame-Options"]
        response.setdefault("Content-Security-Policy", f"frame-ancestors {ancestors()}")
        if is_framed(request):
            for cookie in response.cookies.values():
                # Python has no key for the attribute `Partitioned` before 3.14.
                cookie.update({"samesite": "None; Partitioned", "path": _PORTAL})
                cookie["secure"] = True
        return response

    return fit_for_a_frame


def check_return_url(text: str) -> str:
    """The URL, if it leads to the platform's own pages."""
    url = typed_input.line(text, "return_url", urls.MAX_LENGTH)
    try:
        origin = origins.of(url)
    except ValueError as error:
        raise Invalid(f"is not valid: {error}.", "return_url") from None
    if origin not in settings.WEBHOOKS_PORTAL_ORIGINS:
        listed = ", ".join(settings.WEBHOOKS_PORTAL_ORIGINS) or "none"
        reason = f"must be on an origin in WEBHOOKS_PORTAL_ORIGINS, which lists {listed}."
        raise Invalid(reason, "return_url")
    return url
