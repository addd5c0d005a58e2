"""Keeping wrong passwords from using up the web processes, or from shutting staff out.

Checking a password takes about a third of a second of CPU, and Django spends that on unknown names
too. django-axes locks a name after five wrong passwords, which does not stop a client that varies
the name. Addresses are no help, because behind a proxy everyone has the same one.
"""

import secrets
from collections.abc import Callable, Mapping
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.forms import UsernameField
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.crypto import salted_hmac

from merchants import rate_limits
from merchants.rate_limits import Limit, RateLimited
from webhooks.staff import accounts, sign_in_log

FOR_ALL_NAMES = Limit("logins", 10, 60, "logins a minute")
# The lock counts a wrong password only once it is checked, so it misses those that come at once.
FOR_EACH_STAFF_NAME = Limit("staff-logins", 5, 60, "logins a minute")

BROWSER_COOKIE = "known_browser"
BROWSER_COOKIE_AGE = timedelta(days=365)


def throttled(request: HttpRequest, log_in: Callable[[], HttpResponse]) -> HttpResponse:
    """Answer a posted login form. Past the limit for all names, only staff's are checked."""
    name = _typed_name(request)
    refusal = None
    try:
        rate_limits.counters(settings.REDIS_URL).spend("all", FOR_ALL_NAMES)
    except RateLimited as limited:
        refusal = TemplateResponse(request, "desk/too_many_logins.html", status=429)
        refusal["Retry-After"] = limited.retry_after
        user = User.objects.filter(username=name).first()
        if not (user and _may_try_during_a_flood(request, user)):
            sign_in_log.turned_away(user, "password")
            return refusal
    response = log_in()
    if response.status_code != 302:
        return refusal or response
    _remember_browser(response, name)
    return response


def name_to_lock(request: HttpRequest, credentials: Mapping[str, str] | None) -> str:
    """What django-axes counts wrong passwords under.

    A browser in which this user has logged in before is counted apart, so that someone who knows
    the name cannot lock its owner out. The browser's id is random, so nobody can type it as a name.

    django-axes stores it, and a name that is no user's may be a password in the wrong box. So such
    a name is counted under a keyed hash. It is still locked, or the lock would tell who exists.
    """
    name = (credentials or {}).get("username") or _typed_name(request)
    if not User.objects.filter(username=name).exists():
        digest = salted_hmac(__name__, name, algorithm="sha256").hexdigest()
        return f"{sign_in_log.STRANGER} ({digest[:16]})"
    browser = request.get_signed_cookie(BROWSER_COOKIE, None, name, BROWSER_COOKIE_AGE)
    return f"{name} (browser {browser})" if browser else name


def locked_out(request: HttpRequest, *from_axes: object) -> HttpResponse:
    """django-axes's own answer to a script quotes `name_to_lock`, which tells who exists."""
    context = {"lasts": settings.AXES_COOLOFF_TIME}
    return render(request, "desk/locked_out.html", context, status=429)


def _may_try_during_a_flood(request: HttpRequest, user: User) -> bool:
    if not accounts.is_enabled(user):
        return False
    try:
        name = name_to_lock(request, {"username": user.username})
        rate_limits.counters(settings.REDIS_URL).spend(name, FOR_EACH_STAFF_NAME)
    except RateLimited:
        return False
    return True


def _remember_browser(response: HttpResponse, name: str) -> None:
    response.set_signed_cookie(
        BROWSER_COOKIE,
        secrets.token_hex(8),
        salt=name,
        max_age=BROWSER_COOKIE_AGE,
        path=reverse("admin:login"),
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Strict",
    )


def _typed_name(request: HttpRequest) -> str:
    """The name as the login form reads it, or an empty one if the form would refuse it."""
    try:
        return str(UsernameField(max_length=150).clean(request.POST.get("username")))
    except ValidationError:
        return ""
