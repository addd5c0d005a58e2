"""What holds on every page: the session, the API's rate limits, the headers and the error pages."""

from functools import partial
from typing import Any

import msgspec
from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views import View
from rest_framework.permissions import SAFE_METHODS

from merchants import access_log, audit, rate_limits
from webhooks import endpoints
from webhooks.brand import identity
from webhooks.contract.refusals import Conflict, Forbidden, Refusal
from webhooks.forms import errors, resubmission
from webhooks.http import problems
from webhooks.models import Endpoint
from webhooks.portal import addresses, cookies, framing, staff_visits, visits
from webhooks.portal.models import Visit

_HEADERS = {
    # Pages hold payments, and some hold secrets.
    "Cache-Control": "no-store",
    "X-Robots-Tag": "noindex",
}
_TITLES = {
    403: "Read-only",
    404: "Not found",
    429: "Too many requests",
    503: "Unavailable for a moment",
}
# After these refusals the very same form can succeed, later or with another session.
_WORTH_SENDING_AGAIN = (403, 429, 503)


def page(request: HttpRequest, template: str, status: int = 200, **context: Any) -> HttpResponse:
    context |= {"framed": framing.is_framed(request)}
    response = render(request, f"portal/{template}.html", context, status=status)
    response["Content-Security-Policy"] = (
        "default-src 'none'; script-src 'self'; style-src 'self'; "
        f"img-src {identity.image_sources()}; connect-src 'self'; form-action 'self'; "
        f"base-uri 'none'; frame-ancestors {framing.ancestors()}"
    )
    for name, value in _HEADERS.items():
        response[name] = value
    return response


def is_from_our_page(request: HttpRequest) -> bool | None:
    """None if the request names no origin. A browser's POST always does."""
    ours = (f"{request.scheme}://{request.get_host()}", *settings.CSRF_TRUSTED_ORIGINS)
    return request.headers["Origin"] in ours if "Origin" in request.headers else None


def typed_into(request: HttpRequest) -> list[tuple[str, str]] | None:
    """The fields of a form that we could not take, for `parts/kept.html`."""
    if request.method != "POST":
        return None
    fields = ((name, value) for name, values in request.POST.lists() for value in values)
    return [field for field in fields if field[0] != "csrfmiddlewaretoken"]


class OpenPage(View):
    """A page that needs no session."""

    section = ""
    # Whose pages these are. It is None if neither the URL nor a cookie says.
    handle: str | None = None
    # That merchant's visits in this browser, by their cookies' names, and the newest open one.
    held: dict[str, Visit] = {}
    found: Visit | None = None
    # Whether the URL has no handle although the browser holds several merchants' sessions.
    is_ambiguous = False

    def dispatch(self, request: HttpRequest, *args: Any, **path: Any) -> HttpResponseBase:
        self.handle = path.pop("handle", None)
        try:
            self._find_session()
            return self.admit() or self.run(partial(super().dispatch, request, *args, **path))
        except Exception as error:
            problem = problems.handle(error, {})
            if problem is None:
                raise
            return self._explain(error, problem)

    def _find_session(self) -> None:
        held = cookies.held(self.request)
        handles = [addresses.handle_of(visit.merchant_id) for visit in held.values()]
        self.is_ambiguous = self.handle is None and len(set(handles)) > 1
        self.handle = self.handle or next(iter(handles), None)
        self.held = {
            name: visit
            for name, visit in held.items()
            if addresses.handle_of(visit.merchant_id) == self.handle
        }
        self.found = next((visit for visit in self.held.values() if visit.is_open), None)

    def admit(self) -> HttpResponse | None:
        """Return the answer to a request that may go no further."""
        return None

    def run(self, view: resubmission.View) -> HttpResponseBase:
        return view()

    def http_method_not_allowed(
        self, request: HttpRequest, *args: Any, **path: Any
    ) -> HttpResponse:
        reason = "This address cannot be opened that way. Use the buttons on the portal's pages."
        response = self.show("refused", 405, title="Nothing to show here", reason=reason)
        response["Allow"] = super().http_method_not_allowed(request)["Allow"]
        return response

    def show(self, template: str, status: int = 200, **context: Any) -> HttpResponse:
        frame = {"visit": self.found, "section": self.section, "handle": self.handle}
        return page(self.request, template, status, **frame, **context)

    def show_signed_out(self, status: int, **context: Any) -> HttpResponse:
        last = next(iter(self.held.values()), None)
        dashboard = identity.dashboard_url(last.merchant_id if last else None)
        way_back = (last and last.return_url) or dashboard
        return self.show("signed_out", status, last=last, way_back=way_back, **context)

    def url(self, name: str, *ids: object) -> str:
        return addresses.url(self.handle, name, *ids)

    def redirect(self, name: str, *ids: object) -> HttpResponse:
        return redirect(self.url(name, *ids))

    def _explain(self, error: Exception, problem: HttpResponse) -> HttpResponse:
        title = _TITLES.get(problem.status_code, "That did not work")
        detail = msgspec.json.decode(problem.content)["detail"]
        reason = errors.standing_alone(error) if isinstance(error, Refusal) else detail
        kept = typed_into(self.request) if problem.status_code in _WORTH_SENDING_AGAIN else None
        response = self.show("refused", problem.status_code, title=title, reason=reason, kept=kept)
        if "Retry-After" in problem:
            response["Retry-After"] = problem["Retry-After"]
        return response


class Page(OpenPage):
    """One merchant's page. A POST that `sends` something counts against the tighter limit too."""

    sends = False
    # Whether the page is a form for a change, and so no use to a read-only session.
    changes = False
    # Whether its POST changes nothing, so that a read-only session may send it.
    only_reads = False
    visit: Visit

    def admit(self) -> HttpResponse | None:
        if self.found is None:
            return self.show_signed_out(403, kept=typed_into(self.request))
        self.visit = self.found
        if self.is_ambiguous and self.request.method not in SAFE_METHODS:
            raise Conflict("This form does not say which merchant it is for. Open it anew.")
        reads = self.only_reads or self.request.method in SAFE_METHODS
        if self.visit.read_only and (self.changes or not reads):
            access_log.record_refusal(
                self.actor, self.request, self.merchant_id, "The session is read-only."
            )
            raise Forbidden("You came by a read-only link, so you can look but change nothing.")
        rate_limits.spend_request(self.merchant_id)
        if self.sends and self.request.method == "POST":
            rate_limits.spend_replay(self.merchant_id)
        return None

    def run(self, view: resubmission.View) -> HttpResponseBase:
        return resubmission.once(self.request, view, self.visit.id, self.merchant_id)

    def show(self, template: str, status: int = 200, **context: Any) -> HttpResponse:
        guarded = staff_visits.guard(self.found, template, context) if self.found else {}
        return super().show(template, status, **context, **guarded)

    @property
    def merchant_id(self) -> str:
        return self.visit.merchant_id

    @property
    def actor(self) -> audit.Actor:
        return visits.actor_of(self.visit)


class EndpointPage(Page):
    """A page about the endpoint that its URL names, which is always the merchant's own."""

    section = "endpoints"
    endpoint: Endpoint

    def admit(self) -> HttpResponse | None:
        if refusal := super().admit():
            return refusal
        self.endpoint = endpoints.find(self.merchant_id, self.kwargs["endpoint_id"])
        return None

    def to(self, name: str) -> HttpResponse:
        return self.redirect(name, self.endpoint.id)
