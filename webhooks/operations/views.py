from collections.abc import Callable

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import resolve
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from rest_framework.request import Request

from merchants.authentication import IsPlatform
from merchants.models import Scope
from webhooks.http.refused_calls import RecordingRefusals
from webhooks.operations import metrics, readiness

Handler = Callable[[HttpRequest], HttpResponse]


class Metrics(RecordingRefusals):
    permission_classes = (IsPlatform,)
    scope = Scope.METRICS
    schema = None

    def get(self, request: Request) -> HttpResponse:
        return HttpResponse(metrics.exposition(), content_type=CONTENT_TYPE_PLAIN_0_0_4)


@require_safe
def readyz(request: HttpRequest) -> JsonResponse:
    if problem := readiness.problem():
        return JsonResponse({"status": "unavailable", "detail": problem}, status=503)
    return JsonResponse({"status": "ok"})


def probes_first(get_response: Handler) -> Handler:
    """Middleware. A load balancer probes a bare address over http, which the rest would refuse."""

    def handle(request: HttpRequest) -> HttpResponse:
        if request.path_info in ("/healthz", "/healthz/", "/readyz", "/readyz/"):
            view: Handler = resolve(request.path_info).func
            return view(request)
        return get_response(request)

    return handle
