"""Middleware that keeps a request from its view unless the body that it announced is all there.

Django takes whatever it can read for the whole body. A form or an API call would then run with
fields missing, and a missing field often means a default that the caller did not want.
"""

from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from webhooks.contract.refusals import Invalid
from webhooks.http import json_body, problems

View = Callable[[HttpRequest], HttpResponse]


def require(get_response: View) -> View:
    def check(request: HttpRequest) -> HttpResponse:
        return _refusal(request) or get_response(request)

    return check


def _refusal(request: HttpRequest) -> HttpResponse | None:
    most = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    if json_body.declares_over(request, most):
        # Each route of the API has a limit of its own, and refuses by it without reading.
        if request.path_info.startswith("/v1/"):
            return None
        return problems.handle(json_body.too_large(most), {})
    declared = request.META.get("CONTENT_LENGTH") or ""
    if declared.isdecimal():
        if len(request.body) < int(declared):
            return problems.handle(Invalid(json_body.CUT_SHORT, "body"), {})
    elif "HTTP_TRANSFER_ENCODING" in request.META:
        # The web process gives a chunked body its length. A WSGI server such as runserver does not.
        field = "Content-Length"
        return problems.problem(411, f"{field}: is required by this server.", field)
    return None
