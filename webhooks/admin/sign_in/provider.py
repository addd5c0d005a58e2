"""Single sign-on: the way to the identity provider, and the way back."""

from django.conf import settings
from django.contrib import messages
from django.contrib.admin import AdminSite
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.views.decorators.debug import sensitive_variables

from webhooks.admin.sign_in import steps
from webhooks.contract.refusals import Refusal
from webhooks.staff import backends, openid, provider_users, sessions, sign_in_log

# How the audit log names such a sign-in.
METHOD = "single sign-on"


def start(site: AdminSite, request: HttpRequest) -> HttpResponse:
    if request.user.is_authenticated or not settings.WEBHOOKS_OIDC_ISSUER:
        return steps.go_to("login", request)
    then, callback_url = steps.next_url(request), reverse("admin:login_callback")
    try:
        url = openid.start(request, request.build_absolute_uri(callback_url), then)
    except Refusal as refusal:
        return _refuse(site, request, refusal, then, {})
    return HttpResponseRedirect(url)


@sensitive_variables()
def callback(site: AdminSite, request: HttpRequest) -> HttpResponse:
    if not (then := settings.WEBHOOKS_OIDC_ISSUER and openid.next_url_of(request)):
        if not request.user.is_authenticated:
            messages.warning(
                request, "That login has expired, or began in another browser. Try again."
            )
        return steps.go_to("login", request)
    claims: provider_users.Claims = {}
    try:
        claims = openid.finish(request)
        user = provider_users.admit(claims)
    except Refusal as refusal:
        return _refuse(site, request, refusal, then, claims)
    sessions.begin(request, user, backends.SINGLE_SIGN_ON, METHOD)
    return HttpResponseRedirect(then)


def _refuse(
    site: AdminSite,
    request: HttpRequest,
    refusal: Refusal,
    then: str,
    claims: provider_users.Claims,
) -> HttpResponse:
    who = provider_users.described(claims)
    sign_in_log.failed(provider_users.known_user(claims), METHOD, refusal.reason, **who)
    is_away = isinstance(refusal, openid.ProviderUnavailable)
    return steps.page(
        site,
        request,
        "refused",
        503 if is_away else 403,
        title="Single sign-on is unavailable" if is_away else "You are not logged in",
        reason=refusal.reason,
        offers_emergency_account=is_away and settings.WEBHOOKS_EMERGENCY_ACCOUNTS,
        login_url=steps.url_of("login", then),
    )
