"""`POST /v1/inbound/{provider}`. Plain Django, so that nothing reads the body before we do."""

import logging
import re

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from webhooks.contract.refusals import Invalid, Refusal, TooLarge
from webhooks.http import json_body
from webhooks.http.problems import problem
from webhooks.inbound import admission, counts, ledger
from webhooks.inbound.models import Provider
from webhooks.inbound.models.provider import NAME_PATTERN
from webhooks.inbound.rejections import Reason, Rejected
from webhooks.inbound.schemes import Incoming

MAX_BODY_BYTES = 1024 * 1024

logger = logging.getLogger(__name__)


@csrf_exempt
@require_POST
def receive(request: HttpRequest, name: str) -> HttpResponse:
    label = counts.NO_PROVIDER
    try:
        provider = _provider(name)
        label = provider.name
        receipt = ledger.record(admission.admit(provider, _incoming(request)))
    except Rejected as rejection:
        logger.warning("Rejected a request to %s: %s", label, rejection)
        counts.rejected(label, rejection.reason)
        # Not 401 or 404, after which some senders stop retrying while we correct a key.
        return problem(400, "The request was not accepted.")
    except Exception as error:
        # The log hides an exception's text, which may quote the payload. A refusal's does not.
        cause = str(error) if isinstance(error, Refusal) else error
        logger.exception("An event from %s could not be handled: %s", label, cause)
        counts.rejected(label, counts.FAILED)
        return problem(503, "The request could not be handled. Send it again.", retry_after=5)
    counts.accepted(label, receipt.outcome if receipt else counts.DUPLICATE)
    body = "" if provider.success_status == 204 else provider.success_body
    return HttpResponse(body, "text/plain; charset=utf-8", provider.success_status)


def _provider(name: str) -> Provider:
    enabled = Provider.objects.filter(enabled=True)
    if re.match(NAME_PATTERN, name) and (provider := enabled.filter(name=name).first()):
        return provider
    raise Rejected(Reason.UNKNOWN_PROVIDER)


def _incoming(request: HttpRequest) -> Incoming:
    try:
        body = json_body.exact_bytes(request, MAX_BODY_BYTES)
    except TooLarge:
        raise Rejected(Reason.TOO_LARGE) from None
    except Invalid:
        raise Rejected(Reason.MALFORMED_BODY, "it is compressed") from None
    # Never the Host header: a signature made for another site must not pass by naming that site.
    url = settings.WEBHOOKS_PUBLIC_URL + request.get_full_path_info()
    return Incoming("POST", url, {k.lower(): v for k, v in request.headers.items()}, body)
