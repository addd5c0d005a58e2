"""The pages on which someone who is signed in looks after their own second factor.

Each change asks for the password again, so that an unattended browser is not enough.
"""

from typing import cast

from django import forms
from django.contrib import auth
from django.contrib.admin import AdminSite
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.views.decorators.debug import sensitive_variables

from webhooks.admin.sign_in import code, enrolment, password, steps
from webhooks.contract.refusals import Conflict, Refusal
from webhooks.forms import errors
from webhooks.staff import accounts, backends, second_factor, sessions


class PasswordAgain(forms.Form):
    password = forms.CharField(
        label="Your password",
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "current-password"}),
    )

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request.POST if request.method == "POST" else None)
        self.request = request

    @sensitive_variables()
    def is_valid(self) -> bool:
        """The password is checked as at a login, so wrong ones count toward the same lock."""
        if not super().is_valid():
            return False
        name, typed = self.request.user.get_username(), self.cleaned_data["password"]
        if not auth.authenticate(self.request, username=name, password=typed):
            password.record_failure(self.request, name)
            self.add_error("password", "That is not your password.")
        return not self.errors


class SetUpForm(PasswordAgain, enrolment.CodeForm):
    pass


def overview(site: AdminSite, request: HttpRequest) -> HttpResponse:
    user = _password_user(request)
    return steps.page(
        site,
        request,
        "own",
        title="Second factor",
        authenticator=second_factor.of(user),
        codes_left=second_factor.recovery_codes_left(user),
    )


@sensitive_variables()
def set_up(site: AdminSite, request: HttpRequest) -> HttpResponse:
    user, form = _password_user(request), SetUpForm(request)
    proposed = enrolment.proposal(request, user)
    if form.is_valid():
        try:
            codes = second_factor.confirm(proposed, form.cleaned_data["code"], may_replace=True)
        except Refusal as refusal:
            errors.add(form, refusal)
        else:
            sessions.end_all(user, except_key=request.session.session_key)
            # A session that a password alone has opened would stop counting now.
            request.session[auth.BACKEND_SESSION_KEY] = backends.PASSWORD_AND_CODE
            return code.recovery_codes_page(site, request, codes)
    context = enrolment.context(proposed)
    context["replaces"] = second_factor.of(user)
    return steps.page(site, request, "own_form", title="Set up an app", form=form, **context)


@sensitive_variables()
def renew_recovery_codes(site: AdminSite, request: HttpRequest) -> HttpResponse:
    user, form = _password_user(request), PasswordAgain(request)
    if form.is_valid():
        return code.recovery_codes_page(site, request, second_factor.renew_recovery_codes(user))
    return steps.page(site, request, "own_form", title="Get new recovery codes", form=form)


def _password_user(request: HttpRequest) -> User:
    user = cast(User, request.user)
    if accounts.is_from_provider(user):
        raise Conflict("You use single sign-on, so your second factor is the identity provider's.")
    return user
