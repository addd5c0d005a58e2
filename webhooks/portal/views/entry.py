"""Getting in and out."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import rotate_token
from django.shortcuts import redirect
from django.urls import resolve, reverse
from django.utils.decorators import method_decorator
from django.views.decorators.csrf import csrf_exempt

from webhooks.contract.refusals import NotFound, Refusal
from webhooks.portal import visits
from webhooks.portal.views.base import COOKIE, OpenPage, Page, page


class Enter(OpenPage):
    def get(self, request: HttpRequest) -> HttpResponse:
        return page(request, "enter")

    def post(self, request: HttpRequest) -> HttpResponse:
        try:
            session = visits.enter(request.POST.get("link", ""))
        except Refusal as refusal:
            return page(request, "enter", 403, reason=refusal.reason, current=self.found)
        if self.found:
            self.found.delete()
        # A form that is still open for the previous merchant must not act on this one.
        rotate_token(request)
        response = redirect("portal:endpoints")
        response.set_cookie(
            COOKIE,
            session,
            max_age=visits.SESSION_LIFE,
            path=reverse("portal:endpoints"),
            secure=settings.SESSION_COOKIE_SECURE,
            httponly=True,
            samesite="Lax",
        )
        return response


# An older tab's token is out of date. Another site cannot sign anyone out, because browsers leave
# the session's cookie off its POSTs.
@method_decorator(csrf_exempt, "dispatch")
class Leave(OpenPage):
    def post(self, request: HttpRequest) -> HttpResponse:
        response = page(request, "signed_out")
        if self.found:
            self.found.delete()
            response.delete_cookie(COOKIE, reverse("portal:endpoints"))
        return response


class Missing(Page):
    def admit(self) -> HttpResponse | None:
        if resolve(f"{self.request.path_info}/").url_name != "missing":
            return redirect(self.request.get_full_path(force_append_slash=True))
        return super().admit()

    def get(self, request: HttpRequest) -> HttpResponse:
        raise NotFound("There is no such page.")
