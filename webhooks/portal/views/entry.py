"""Getting in and out.

Neither asks for a CSRF token, which an old tab, or one of two that were opened together, may have
lost. Both refuse a form from another origin instead.
"""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import resolve
from django.utils.decorators import method_decorator
from django.views.decorators.csrf import csrf_exempt

from webhooks.contract.refusals import NotFound, Refusal
from webhooks.portal import addresses, cookies, framing, visits
from webhooks.portal.models import Visit
from webhooks.portal.views.base import OpenPage, Page, is_from_our_page, page, typed_into


@method_decorator(csrf_exempt, "dispatch")
class _Door(OpenPage):
    def admit(self) -> HttpResponse | None:
        if self.request.method == "POST" and is_from_our_page(self.request) is False:
            return refuse_form(self.request)
        return None


class Enter(_Door):
    def get(self, request: HttpRequest) -> HttpResponse:
        return page(request, "enter")

    def post(self, request: HttpRequest) -> HttpResponse:
        try:
            return self._open(visits.token_in(request.POST.get("link", "")))
        except Refusal as refusal:
            current = {"current": self.found, "handle": self.handle}
            return page(request, "enter", 403, reason=refusal.reason, **current)

    def _open(self, token: str) -> HttpResponse:
        request, name = self.request, cookies.name_for(token)
        if (again := cookies.held(request).get(name)) and again.is_open:
            return _to_first_page(again)
        # The page with the button set this cookie. If it was refused, the session's would be too.
        if framing.is_framed(request) and settings.CSRF_COOKIE_NAME not in request.COOKIES:
            return page(request, "no_cookies", 403, token=token)
        entry = visits.enter(token, request.POST.get("csrfmiddlewaretoken", ""))
        response = _to_first_page(entry.visit)
        cookies.add(request, response, name, entry)
        return response


def _to_first_page(visit: Visit) -> HttpResponse:
    return redirect(addresses.url(addresses.handle_of(visit.merchant_id), "endpoints"))


class Leave(_Door):
    def post(self, request: HttpRequest) -> HttpResponse:
        self.found = None
        response = self.show_signed_out(200)
        for name, visit in self.held.items():
            visit.delete()
            cookies.remove(response, name)
        return response


class Missing(Page):
    def admit(self) -> HttpResponse | None:
        if resolve(f"{self.request.path_info}/").url_name != "missing":
            return redirect(self.request.get_full_path(force_append_slash=True))
        return super().admit()

    def get(self, request: HttpRequest) -> HttpResponse:
        raise NotFound("There is no such page.")


def refuse_form(request: HttpRequest) -> HttpResponse:
    """For a form that fails the CSRF check. One from our own page is offered again."""
    kept = typed_into(request) if is_from_our_page(request) else None
    advice = "It needs cookies to be allowed." if kept else "Open the page anew, and try again."
    return page(
        request,
        "refused",
        403,
        title="This form is out of date",
        reason=f"Nothing was changed. {advice}",
        kept=kept,
        handle=resolve(request.path_info).kwargs.get("handle"),
    )
