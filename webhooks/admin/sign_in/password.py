"""The first page: a password, or the way to the identity provider."""

from django.conf import settings
from django.contrib.admin import AdminSite
from django.contrib.admin.forms import AdminAuthenticationForm
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from webhooks.admin import logins
from webhooks.admin.sign_in import steps
from webhooks.staff import accounts, backends, second_factor, sessions, sign_in_log


class PasswordForm(AdminAuthenticationForm):
    def get_invalid_login_error(self) -> ValidationError:
        """It is the same for every name, so that it tells nobody which names exist."""
        if settings.WEBHOOKS_OIDC_ISSUER:
            return ValidationError(
                "Passwords work only for emergency accounts, and this is not the name and password "
                "of one. Use single sign-on."
            )
        return super().get_invalid_login_error()


def view(site: AdminSite, request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        return logins.throttled(request, lambda: _check(site, request))
    if request.user.is_authenticated:
        return HttpResponseRedirect(steps.next_url(request))
    return _page(site, request, PasswordForm(request))


def record_failure(request: HttpRequest, name: str) -> None:
    user = User.objects.filter(username=name).first()
    if user is None:
        reason = "no such user"
    elif getattr(request, "axes_locked_out", False):
        reason = "locked after too many wrong passwords"
    elif not accounts.is_enabled(user):
        reason = "deactivated"
    elif not accounts.may_use_password(user):
        reason = "may not use a password"
    else:
        reason = "wrong password"
    sign_in_log.failed(user, "password", reason)


def _check(site: AdminSite, request: HttpRequest) -> HttpResponse:
    form = PasswordForm(request, request.POST)
    if not form.is_valid():
        if form.non_field_errors():
            record_failure(request, form.cleaned_data["username"])
        return _page(site, request, form)
    user = form.get_user()
    if second_factor.is_asked_of(user):
        sessions.await_code(request, user)
        # Someone who has the password and stops at the code would otherwise leave no trace.
        sign_in_log.record(user, "user.password_accepted")
        return steps.go_to("login_code", request)
    sessions.begin(request, user, backends.PASSWORD, "password")
    return HttpResponseRedirect(steps.next_url(request))


def _page(site: AdminSite, request: HttpRequest, form: PasswordForm) -> HttpResponse:
    then = steps.next_url(request)
    provider_url = settings.WEBHOOKS_OIDC_ISSUER and steps.url_of("login_provider", then)
    return steps.page(
        site,
        request,
        "password",
        title="Log in",
        form=form,
        provider_url=provider_url,
        asks_for_password=not provider_url or settings.WEBHOOKS_EMERGENCY_ACCOUNTS,
    )
