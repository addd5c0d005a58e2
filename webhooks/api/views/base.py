"""The base views, which decide who may call, and `operation`, which checks and documents input."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, wraps
from typing import Any, TypeVar, cast

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from merchants import audit, rate_limits
from merchants.authentication import IsMerchant, IsPlatform, merchant_of
from merchants.models import ApiKey
from webhooks.api import idempotency, payload_reads
from webhooks.api.idempotency import Storing
from webhooks.api.serializers.base import Input
from webhooks.api.serializers.problem import Problem
from webhooks.contract.refusals import Invalid
from webhooks.http import json_body, stored_answers
from webhooks.http.problems import MEDIA_TYPE
from webhooks.http.refused_calls import RecordingRefusals

Handler = TypeVar("Handler", bound=Callable[..., Response])


class KeyedView(RecordingRefusals):
    query: dict[str, Any]
    body_serializer: type[Input]

    @property
    def default_response_headers(self) -> dict[str, str]:
        # Answers hold payments, and some hold secrets.
        return {**super().default_response_headers, "Cache-Control": "no-store"}

    @property
    def key(self) -> ApiKey:
        return cast("ApiKey", self.request.auth)

    @property
    def actor(self) -> audit.Actor:
        return audit.Actor.key(self.key)

    @property
    def merchant_id(self) -> str:
        """The merchant that the call acts for. Empty for the platform's own routes."""
        return ""

    @property
    def about(self) -> str:
        """The merchant whose data its answer holds, if any."""
        return self.merchant_id or str(self.kwargs.get("merchant_id", ""))

    @cached_property
    def given(self) -> dict[str, Any]:
        """The body's fields, unchecked."""
        return json_body.fields(json_body.read(self.request, json_body.MAX_BYTES))

    @cached_property
    def body(self) -> dict[str, Any]:
        """Read on first use, so that a view can answer 404 before it judges the input."""
        return self.body_serializer.read(
            self.given, "field", partial=self.request.method == "PATCH"
        )


class PlatformView(KeyedView):
    permission_classes = (IsPlatform,)


class MerchantView(KeyedView):
    permission_classes = (IsMerchant,)

    @property
    def merchant_id(self) -> str:
        return merchant_of(self.request)

    @property
    def caller(self) -> str:
        """The platform's calls for a merchant are counted apart, and leave it its own limits."""
        return self.key.merchant_id or f"platform/{self.merchant_id}"

    def check_throttles(self, request: Request) -> None:
        rate_limits.spend_request(self.caller)


class SendingView(MerchantView):
    """A route that makes us send something, and so has a tighter limit as well."""

    def check_throttles(self, request: Request) -> None:
        super().check_throttles(request)
        rate_limits.spend_replay(self.caller)


def operation(
    name: str,
    answers: Mapping[Any, object],
    *,
    body: type[Input] | None = None,
    query: type[Input] = Input,
    refusals: Iterable[int] = (),
    storing: Storing = Storing.WITH_THE_EFFECT,
    secret: bool = False,
    **schema: Any,
) -> Callable[[Handler], Handler]:
    """Fill `self.query` and `self.body`. The docstring's first line is the summary in the docs.

    A `POST` honours `Idempotency-Key`. `secret` says that its answer must be stored encrypted.
    """

    def declare(handler: Handler) -> Handler:
        stored = handler.__name__ == "post" and storing is not Storing.NEVER

        @wraps(handler)
        def checked(view: KeyedView, request: Request, **path: Any) -> Response:
            view.query = query.read(_parameters(request), "query parameter")
            view.body_serializer = body or Input
            response = run_once(view, request, path)
            if name in payload_reads.OPERATIONS and view.key.merchant_id is None:
                payload_reads.record(view.actor, name, view.merchant_id, response.data, path)
            return response

        def run_once(view: KeyedView, request: Request, path: dict[str, Any]) -> Response:
            if not (stored and (key := idempotency.key_of(request))):
                return handler(view, request, **path)
            # The operation and its ids stand for the path, however that was spelt.
            call = stored_answers.Call(
                idempotency.call_id(view.key.id, view.merchant_id, name, path, key),
                idempotency.fingerprint(request, view.given),
                view.about,
                answer_is_secret=secret,
            )
            answer = stored_answers.once(
                call,
                lambda: idempotency.to_answer(handler(view, request, **path)),
                atomic=storing is Storing.WITH_THE_EFFECT,
            )
            return idempotency.to_response(answer)

        summary, _, description = (inspect.getdoc(handler) or "").partition("\n")
        if name in payload_reads.OPERATIONS:
            description += "\n\nWith a platform key, it is a `payload.read` in the audit log."
        errors = {400, 401, 403, 503, *refusals, *([413, 415] if body else [])}
        parameters = [*([] if query is Input else [query]), *schema.pop("parameters", [])]
        if stored:
            errors.add(409)
            parameters.append(idempotency.PARAMETER)
        document = extend_schema(
            operation_id=name,
            summary=summary.removesuffix("."),
            description=description.strip(),
            request=body,
            parameters=parameters,
            responses={**answers, **{(status, MEDIA_TYPE): Problem for status in sorted(errors)}},
            **schema,
        )
        return cast("Handler", document(checked))

    return declare


def _parameters(request: Request) -> dict[str, str]:
    parameters = {}
    for name, values in request.query_params.lists():
        if len(set(values)) > 1:
            raise Invalid("is given more than once. Give one value.", name[:100])
        parameters[name] = values[0]
    return parameters
