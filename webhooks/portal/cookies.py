"""The sessions that one browser holds: a cookie for each link that it has opened.

With one cookie for them all, two tabs that enter at once would overwrite each other's session.
"""

import re

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from merchants import api_keys
from webhooks.portal import visits
from webhooks.portal.models import Visit

PREFIX = "portal_session"
# Every request carries them all, so entering one more merchant ends the oldest session.
MOST_SESSIONS = 10


def name_for(token: str) -> str:
    """Named after its link, so that a browser which opens that link again is recognised."""
    return f"{PREFIX}_{api_keys.digest(token)[:12]}"


def held(request: HttpRequest) -> dict[str, Visit]:
    """The browser's visits by their cookies' names, newest first. Some may have ended."""
    # Tabs that enter at once can each add one beyond the limit.
    names = _names(request)[-2 * MOST_SESSIONS :]
    found = visits.opened_with({name: request.COOKIES[name] for name in names})
    return dict(sorted(found.items(), key=lambda each: each[1].expires_at, reverse=True))


def add(request: HttpRequest, response: HttpResponse, name: str, entry: visits.Entry) -> None:
    """It takes the place of an earlier session for the same merchant."""
    earlier = {other: visit for other, visit in held(request).items() if visit != entry.visit}
    others = [n for n, visit in earlier.items() if visit.merchant_id != entry.visit.merchant_id]
    kept = others[: MOST_SESSIONS - 1]
    visits.wind_down([visit for other, visit in earlier.items() if other not in kept])
    for other in set(_names(request)) - {name, *kept}:
        remove(response, other)
    response.set_cookie(
        name,
        entry.session,
        max_age=visits.SESSION_LIFE + visits.REMEMBERED_FOR,
        path=reverse("portal:endpoints"),
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )


def remove(response: HttpResponse, name: str) -> None:
    response.delete_cookie(name, reverse("portal:endpoints"))


def _names(request: HttpRequest) -> list[str]:
    return [name for name in request.COOKIES if re.fullmatch(rf"{PREFIX}(_[0-9a-f]+)?", name)]
