"""A form that is sent after its session has ended.

It is never acted on. Its user signs in, comes back to its page with what they had typed, and sends
it again. By then the record may have changed, which the form then says as usual.
"""

from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.views.decorators.debug import sensitive_variables

from webhooks.admin.sign_in import steps
from webhooks.contract.refusals import Busy
from webhooks.staff import kept_forms

_NOT_DONE = "Your session had ended, so nothing was saved or done."


def is_from_our_page(request: HttpRequest) -> bool:
    """For a form with an old CSRF token, which it has after a new login in another tab."""
    return request.headers.get("Origin") == f"{request.scheme}://{request.get_host()}"


@sensitive_variables()
def keep(request: HttpRequest) -> HttpResponseRedirect:
    """Answer the POST."""
    fields = request.POST.copy()
    fields.pop("csrfmiddlewaretoken", None)
    # A search changes nothing, so its page runs it as soon as its user is back.
    is_search = request.path == reverse("admin:search")
    page = request.path if is_search else _page_with_the_form(request, has_fields=bool(fields))
    path = urlsplit(page).path
    # A button that posts to another URL has no form on its page that could be filled in again.
    if path != urlsplit(request.get_full_path()).path:
        fields.clear()
    if request.user.is_authenticated:
        if not (fields and kept_forms.keep(request, path, fields)):
            messages.warning(request, f"{_NOT_DONE} Try again.")
        return HttpResponseRedirect(page)
    is_kept = kept_forms.keep(request, path, fields)
    promise = " Log in as the same person to get back what you typed." if is_kept and fields else ""
    messages.warning(request, _NOT_DONE + promise)
    return HttpResponseRedirect(steps.url_of("login", page))


@sensitive_variables()
def restore(request: HttpRequest, response: HttpResponseBase) -> None:
    """Fill in the form of a page that is yet to be rendered, if it was interrupted."""
    if request.method != "GET" or not isinstance(response, TemplateResponse):
        return
    fields = kept_forms.take(request, urlsplit(request.get_full_path()).path)
    if fields is None:
        return
    context: dict[str, Any] = response.context_data or {}
    # This is for a page whose inputs are not those of a Django form.
    context["kept"] = dict(fields.lists())
    advice = "Try again."
    form = context["adminform"].form if "adminform" in context else context.get("form")
    if isinstance(form, forms.BaseForm) and form.visible_fields() and fields:
        form.data, form.is_bound = fields, True
        # If its preview cannot be counted just now, sending the form will count it.
        with suppress(Busy):
            form.full_clean()
        advice = "Here is what you typed. Check it, and send it again."
        if any(map(_hides_its_value, form.visible_fields())):
            advice += " A password or a key is never shown again, so type that once more."
    messages.warning(request, f"{_NOT_DONE} {advice}")


def _page_with_the_form(request: HttpRequest, *, has_fields: bool) -> str:
    front_page, referrer = reverse("admin:index"), request.headers.get("Referer", "")
    if referrer.startswith(request.build_absolute_uri(front_page)) and referrer.isprintable():
        return urlsplit(referrer)._replace(scheme="", netloc="").geturl()
    return request.get_full_path() if has_fields else front_page


def _hides_its_value(field: forms.BoundField) -> bool:
    widget, typed = field.field.widget, field.data
    if not (typed and isinstance(typed, str)):
        return False
    return isinstance(widget, forms.PasswordInput) or widget.format_value(typed) is None
