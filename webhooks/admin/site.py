"""The admin site. It is not Django's default one, so no library can add a page to it."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from django.apps import apps
from django.contrib import auth
from django.core.exceptions import BadRequest, PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, URLResolver, path, reverse
from django.utils.decorators import method_decorator
from django.views.decorators.csrf import csrf_exempt

from merchants import access_log, audit
from webhooks.admin import display, front_page, search_page, stop_banner
from webhooks.admin.actions import actor_of
from webhooks.admin.sign_in import interrupted
from webhooks.admin.sign_in.site import SignInSite
from webhooks.brand import identity
from webhooks.contract.refusals import Busy, NotFound, Refusal
from webhooks.forms import errors, resubmission
from webhooks.keys.unavailable import KeyUnavailable
from webhooks.portal.views.entry import refuse_form as refuse_portal_form
from webhooks.staff import kept_forms

SECTIONS = ("Support", "Platform", "Inbound", "Administration")
_ERRORS: dict[type[Exception], tuple[int, str, str]] = {
    BadRequest: (400, "Bad link", "This link is not whole."),
    PermissionDenied: (403, "Not allowed", "Your group does not allow this."),
    Http404: (404, "Not found", "There is no such page."),
    NotFound: (404, "Not found", ""),
    Busy: (429, "Too busy just now", ""),
    Refusal: (409, "That cannot be done", ""),
    KeyUnavailable: (503, "Our keys cannot be read just now", ""),
}


class Desk(SignInSite):
    site_header = site_title = identity.title()
    site_url = None
    empty_value_display = "\N{EN DASH}"

    def get_urls(self) -> list[URLPattern | URLResolver]:
        return [path("search/", self.admin_view(self.search), name="search"), *super().get_urls()]

    def admin_view(self, view: Callable[..., Any], cacheable: bool = False) -> Any:
        """People get a page where the project's own error handlers would answer with JSON."""

        @wraps(view)
        def explained(request: HttpRequest, *args: Any, **arguments: Any) -> Any:
            try:
                response = resubmission.once(
                    request, partial(view, request, *args, **arguments), request.user.pk
                )
                interrupted.restore(request, response)
                # A template decrypts what it shows, so rendering can fail too.
                return response.render() if isinstance(response, TemplateResponse) else response
            except tuple(_ERRORS) as error:
                status, title, usual = next(v for k, v in _ERRORS.items() if isinstance(error, k))
                said = errors.standing_alone(error) if isinstance(error, Refusal) else str(error)
                reason = said or usual
                if status == 403:
                    access_log.record_refusal(actor_of(request), request, None, reason)
                return self.refuse(request, status, title, reason)

        return super().admin_view(explained, cacheable)

    def refuse(
        self, request: HttpRequest, status: int, title: str, reason: str
    ) -> TemplateResponse:
        page = self.render(
            request, "desk/refused.html", title=title, reason=reason, ours=status >= 500
        )
        page.status_code = status
        return page

    # An older tab's token is out of date. Another site cannot log anyone out, because browsers
    # leave the session's cookie off its POSTs.
    @method_decorator(csrf_exempt)
    def logout(self, request: HttpRequest, extra_context: Any = None) -> TemplateResponse:
        if request.method != "POST":
            return self.refuse(
                request, 405, "Still logged in", "To log out, press “Log out” above."
            )
        audit.record(actor_of(request), "user.signed_out", request.user.get_username(), None)
        auth.logout(request)
        return self.render(request, "desk/logged_out.html", title="Logged out")

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        ours = {"menu": self._menu(request), **stop_banner.context(request)}
        return super().each_context(request) | ours

    def render(self, request: HttpRequest, template: str, **context: Any) -> TemplateResponse:
        return TemplateResponse(request, template, self.each_context(request) | context)

    def index(self, request: HttpRequest, extra_context: Any = None) -> TemplateResponse:
        if not request.user.has_perms(front_page.PERMISSIONS):
            return self.render(request, "desk/no_group.html", title="Welcome")
        return self.render(request, "desk/front_page.html", **front_page.context(request))

    def app_index(self, request: HttpRequest, app_label: str, extra_context: Any = None) -> Any:
        return redirect("admin:index")

    # A search changes nothing, so an older tab's token need not stop it.
    @method_decorator(csrf_exempt)
    def search(self, request: HttpRequest) -> HttpResponse:
        if posted := request.POST or kept_forms.take(request, request.path):
            return redirect(search_page.results_url(request, posted))
        context = search_page.context(request)
        if context.get("only"):
            return redirect(context["only"])
        return self.render(request, "desk/search.html", **context)

    def password_change(self, request: HttpRequest, extra_context: Any = None) -> Any:
        response = super().password_change(request, extra_context)
        if response.status_code == 302:
            user = request.user.get_username()
            audit.record(actor_of(request), "user.updated", user, None, password="changed")  # noqa: S106
        return response

    def _menu(self, request: HttpRequest) -> dict[str, list[dict[str, Any]]]:
        menu: dict[str, list[dict[str, Any]]] = {section: [] for section in SECTIONS}
        for model in filter(self.is_registered, apps.get_models()):
            page = self.get_model_admin(model)
            if page.has_view_permission(request):
                url = display.list_url(model)
                menu[getattr(page, "section", SECTIONS[-1])].append(
                    {
                        "title": getattr(page, "title", "") or model._meta.verbose_name_plural,
                        "menu_order": getattr(page, "menu_order", 99),
                        "url": url,
                        "current": request.path.startswith(url),
                    }
                )
        return {
            section: sorted(
                entries, key=lambda entry: (entry["menu_order"], entry["title"].lower())
            )
            for section, entries in menu.items()
            if entries
        }


desk = Desk()


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    if answer := desk.answer_old_token(request):
        return answer
    title = "This form is out of date"
    advice = "Nothing was changed. Reload the page and try again, with cookies allowed."
    if request.path.startswith(reverse("portal:endpoints")):
        return refuse_portal_form(request)
    return desk.refuse(request, 403, title, advice).render()
