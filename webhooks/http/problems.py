"""Every error as an RFC 9457 problem document."""

import logging
import sys
from http import HTTPStatus
from typing import Any

from django.core.exceptions import DisallowedHost, TooManyFieldsSent
from django.http import HttpRequest, JsonResponse
from rest_framework import exceptions

from merchants.rate_limits import RateLimited
from webhooks.contract import refusals
from webhooks.http.json_body import Compressed
from webhooks.keys.unavailable import KeyUnavailable
from webhooks.sql import database_errors

MEDIA_TYPE = "application/problem+json"
OUR_FAULT = "Something failed on our side, and it has been logged."

logger = logging.getLogger(__name__)

_STATUSES: dict[type[refusals.Refusal], int] = {
    Compressed: 415,
    refusals.Invalid: 400,
    refusals.Unauthorized: 401,
    refusals.Forbidden: 403,
    refusals.NotFound: 404,
    refusals.Conflict: 409,
    refusals.Gone: 410,
    refusals.TooLarge: 413,
    refusals.Busy: 429,
    refusals.Overloaded: 503,
}


def status_of(refusal: refusals.Refusal) -> int:
    return next(code for kind, code in _STATUSES.items() if isinstance(refusal, kind))


def problem(
    status: int, detail: str, field: str = "", retry_after: int = 1, **more: object
) -> JsonResponse:
    document = {
        "type": "about:blank",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "detail": detail,
        **more,
    }
    if field:
        document["field"] = field
    response = JsonResponse(document, status=status, content_type=MEDIA_TYPE)
    if status == HTTPStatus.UNAUTHORIZED:
        response["WWW-Authenticate"] = "Bearer"
    if status == HTTPStatus.UNSUPPORTED_MEDIA_TYPE:
        response["Accept-Encoding"] = "identity"
    if status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
        response["Retry-After"] = retry_after
    return response


def handle(error: Exception, context: dict[str, Any]) -> JsonResponse | None:
    """DRF's exception handler. None leaves an unexpected error to be logged as a 500."""
    match error:
        case refusals.Refusal():
            return problem(status_of(error), str(error), error.field)
        case RateLimited():
            return problem(429, str(error), retry_after=error.retry_after)
        case exceptions.APIException():
            return problem(error.status_code, str(error.detail))
        case TooManyFieldsSent():
            return problem(400, "The query has too many parameters.")
        case _ if database_errors.is_temporary(error):
            logger.error("The database is away or cannot write: %s", error)
            return _database_unavailable()
        case KeyUnavailable():
            logger.error("A key is unavailable: %s", error)
            return _keys_unavailable()
    return None


def bad_request(request: HttpRequest, exception: Exception) -> JsonResponse:
    if isinstance(exception, DisallowedHost):
        return problem(400, "This host name is not one of the service's ALLOWED_HOSTS.")
    return problem(400, "The request is malformed.")


def not_found(request: HttpRequest, exception: Exception) -> JsonResponse:
    return problem(404, "There is no such route, or an id in it is malformed. See /docs.")


def server_error(request: HttpRequest) -> JsonResponse:
    """Django calls this while it handles an error of any page, and logs that error itself."""
    if (error := sys.exception()) and database_errors.is_temporary(error):
        return _database_unavailable()
    if isinstance(error, KeyUnavailable):
        return _keys_unavailable()
    return problem(500, OUR_FAULT)


def _keys_unavailable() -> JsonResponse:
    return problem(503, "Our encryption keys are unavailable. Try again shortly.", retry_after=5)


def _database_unavailable() -> JsonResponse:
    return problem(503, "The database is unavailable. Try again shortly.", retry_after=2)
