"""What holds on every page: the session, the API's rate limits, the headers and the error pages."""

from functools import partial
from typing import Any

import msgspec
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views import View
from rest_framework.permissions import SAFE_METHODS

from merchants import access_log, audit, rate_limits
from webhooks import endpoints
from webhooks.contract.refusals import Forbidden
from webhooks.forms import resubmission
from webhooks.http import problems
from webhooks.models import Endpoint
from webhooks.portal import staff_visits, visits
from webhooks.portal.models import Visit

COOKIE = "portal_session"

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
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


def page(request: HttpRequest, template: str, status: int = 200, **context: Any) -> HttpResponse:
    response = render(request, f"portal/{template}.html", context, status=status)
    for name, value in _HEADERS.items():
        response[name] = value
    return response


class OpenPage(View):
    """A page that needs no session."""

    section = ""
    found: Visit | None = None

    def dispatch(self, request: HttpRequest, *args: Any, **path: Any) -> HttpResponseBase:
        try:
            self.found = visits.recognise(request.COOKIES.get(COOKIE, ""))
            return self.admit() or self.run(partial(super().dispatch, request, *args, **path))
        except Exception as error:
            problem = problems.handle(error, {})
            if problem is None:
                raise
            return self._explain(problem)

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
        frame = {"visit": self.found, "section": self.section}
        return page(self.request, template, status, **frame, **context)

    def _explain(self, problem: HttpResponse) -> HttpResponse:
        title = _TITLES.get(problem.status_code, "That did not work")
        reason = msgspec.json.decode(problem.content)["detail"]
        response = self.show("refused", problem.status_code, title=title, reason=reason)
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
            return self.show("signed_out", 403)
        self.visit = self.found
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
        return redirect(f"portal:{name}", self.endpoint.id)
