"""The page after a right password: a code, or first setting up an authenticator."""

import logging

from django.contrib import messages
from django.contrib.admin import AdminSite
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.views.decorators.debug import sensitive_variables

from webhooks.admin.sign_in import enrolment, steps
from webhooks.admin.sign_in.enrolment import CodeForm
from webhooks.contract.refusals import Busy, Refusal
from webhooks.forms import errors
from webhooks.keys.unavailable import KeyUnavailable
from webhooks.staff import accounts, backends, second_factor, sessions
from webhooks.support import wording

logger = logging.getLogger(__name__)


def view(site: AdminSite, request: HttpRequest) -> HttpResponse:
    user = sessions.awaited_user(request)
    if user is None or not accounts.may_use_password(user):
        if request.method == "POST" and not request.user.is_authenticated:
            messages.warning(request, "That login is no longer open. Give your password again.")
        return steps.go_to("login", request)
    form = CodeForm(request.POST if request.method == "POST" else None)
    step = _ask if second_factor.of(user) else _enrol
    return step(site, request, user, form)


@sensitive_variables()
def _ask(site: AdminSite, request: HttpRequest, user: User, form: CodeForm) -> HttpResponse:
    status = 200
    if form.is_valid():
        try:
            kind = second_factor.check(user, form.cleaned_data["code"])
        except Refusal as refusal:
            status = 429 if isinstance(refusal, Busy) else 200
            errors.add(form, refusal)
        except KeyUnavailable as error:
            logger.error("An authenticator's code cannot be checked: %s", error)
            status = 503
            form.add_error(
                None,
                "Our keys cannot be read just now, so the app's codes cannot be checked. "
                "Use a recovery code, or try again later.",
            )
        else:
            sessions.begin(request, user, backends.PASSWORD_AND_CODE, kind)
            if kind == second_factor.RECOVERY_CODE:
                _say_how_many_are_left(request, user)
            return HttpResponseRedirect(steps.next_url(request))
    form.fields["code"].widget.attrs["autofocus"] = True
    return steps.page(site, request, "code", status, title="Enter your code", form=form)


@sensitive_variables()
def _enrol(site: AdminSite, request: HttpRequest, user: User, form: CodeForm) -> HttpResponse:
    title = "Set up your second factor"
    try:
        proposed = enrolment.proposal(request, user)
        context = enrolment.context(proposed)
        if form.is_valid():
            codes = second_factor.confirm(proposed, form.cleaned_data["code"], may_replace=False)
            return _welcome(site, request, user, codes)
    except Refusal as refusal:
        errors.add(form, refusal)
    except KeyUnavailable as error:
        logger.error("An authenticator cannot be set up: %s", error)
        reason = "Our keys cannot be read just now, so it cannot be set up. Try again later."
        return steps.page(site, request, "refused", 503, title=title, reason=reason)
    return steps.page(site, request, "enrol", title=title, form=form, **context)


@sensitive_variables()
def _welcome(site: AdminSite, request: HttpRequest, user: User, codes: list[str]) -> HttpResponse:
    sessions.end_all(user, except_key=request.session.session_key)
    sessions.begin(request, user, backends.PASSWORD_AND_CODE, second_factor.APP_CODE)
    return recovery_codes_page(site, request, codes, steps.next_url(request))


@sensitive_variables()
def recovery_codes_page(
    site: AdminSite, request: HttpRequest, codes: list[str], then: str = ""
) -> HttpResponse:
    return steps.page(
        site,
        request,
        "recovery_codes",
        201,
        title="Save your recovery codes",
        codes="\n".join(codes),
        then=then or reverse("admin:second_factor"),
    )


def _say_how_many_are_left(request: HttpRequest, user: User) -> None:
    left = wording.counted(second_factor.recovery_codes_left(user), "recovery code")
    messages.warning(
        request, f"You have {left} left. Get new ones, or set up a new app, under “Second factor”."
    )
