"""Answering requests to `POST /v1/inbound/{provider}`, for its view and for `processes.asgi`."""

import logging
import re
from collections.abc import Mapping, Sequence

from django.conf import settings
from django.http import HttpResponse

from webhooks.contract.refusals import Refusal
from webhooks.http import json_body
from webhooks.http.problems import problem
from webhooks.inbound import admission, counts, ledger
from webhooks.inbound.admission import Admitted
from webhooks.inbound.models import Provider, Receipt
from webhooks.inbound.models.provider import NAME_PATTERN
from webhooks.inbound.rejections import Reason, Rejected
from webhooks.inbound.schemes import Incoming

MAX_BODY_BYTES = 1024 * 1024

logger = logging.getLogger(__name__)


def incoming(path: str, headers: Mapping[str, str], body: bytes | None) -> Incoming | Rejected:
    """`headers` have their names in lower case. A body that is over the limit is None."""
    if body is None:
        return Rejected(Reason.TOO_LARGE)
    try:
        json_body.refuse_compressed(body, headers.get("content-encoding", ""))
    except Refusal:
        return Rejected(Reason.MALFORMED_BODY, "it is compressed")
    # Never the Host header: a signature made for another site must not pass by naming that site.
    return Incoming("POST", settings.WEBHOOKS_PUBLIC_URL + path, headers, body)


def answer_all(name: str, requests: Sequence[Incoming | Rejected]) -> list[HttpResponse]:
    try:
        provider = _provider(name)
    except Exception as error:
        return [_refuse(counts.NO_PROVIDER, error) for _ in requests]
    checked = admission.admit_all(provider, requests)
    recorded = iter(ledger.record([each for each in checked if isinstance(each, Admitted)]))
    results = (next(recorded) if isinstance(each, Admitted) else each for each in checked)
    return [
        _refuse(provider.name, result)
        if isinstance(result, Exception)
        else _accept(provider, result)
        for result in results
    ]


def _provider(name: str) -> Provider:
    enabled = Provider.objects.filter(enabled=True)
    if re.match(NAME_PATTERN, name) and (provider := enabled.filter(name=name).first()):
        return provider
    raise Rejected(Reason.UNKNOWN_PROVIDER)


def _accept(provider: Provider, receipt: Receipt | None) -> HttpResponse:
    counts.accepted(provider.name, receipt.outcome if receipt else counts.DUPLICATE)
    body = "" if provider.success_status == 204 else provider.success_body
    return HttpResponse(body, "text/plain; charset=utf-8", provider.success_status)


def _refuse(label: str, error: Exception) -> HttpResponse:
    if isinstance(error, Rejected):
        logger.warning("Rejected a request to %s: %s", label, error)
        counts.rejected(label, error.reason)
        # Not 401 or 404, after which some senders stop retrying while we correct a key.
        return problem(400, "The request was not accepted.")
    # The log hides an exception's text, which may quote the payload. A refusal's does not.
    cause = str(error) if isinstance(error, Refusal) else error
    logger.error("An event from %s could not be handled: %s", label, cause, exc_info=error)
    counts.rejected(label, counts.FAILED)
    return problem(503, "The request could not be handled. Send it again.", retry_after=5)
