"""The web process answers these routes ahead of Django, in `processes.asgi`.

These views document them, and get what that passes on, such as a call with a wrong key.
"""

from typing import Any

from rest_framework.request import Request
from rest_framework.response import Response

from merchants.models import Scope
from webhooks.api import idempotency, publish_calls
from webhooks.api.idempotency import Storing
from webhooks.api.serializers import publishing as serializers
from webhooks.api.views.base import PlatformView, operation
from webhooks.api.views.outcomes import EventList
from webhooks.http import json_body
from webhooks.http.stored_answers import KEY_HEADER
from webhooks.publishing import submissions


class PublishView(PlatformView):
    @property
    def scope(self) -> str:
        return Scope.PUBLISH if self.request.method == "POST" else Scope.READ

    def publish(self, request: Request, *, batch: bool) -> Any:
        raw = json_body.exact_bytes(request, publish_calls.limit(batch=batch))
        idempotency_key = request.headers.get(KEY_HEADER, "")
        traceparent = request.headers.get("traceparent", "")
        submission = publish_calls.read(raw, idempotency_key, traceparent, self.key.id, batch=batch)
        submissions.commit_alone(submission)
        answer = publish_calls.answer(submission, batch=batch)
        if isinstance(answer, publish_calls.Accepted):
            return Response(answer.body, answer.status)
        return answer


class Publish(PublishView, EventList):
    @operation(
        "publish_event",
        {202: serializers.Receipt, 200: serializers.Receipt},
        body=serializers.NewEvent,
        refusals=[409],
        storing=Storing.NEVER,
        parameters=[idempotency.parameter("Used when the body has no `idempotency_key`.")],
    )
    def post(self, request: Request) -> Any:
        """Publish an event.

        202 means that it is committed. A repeated `id` or `idempotency_key` gets 200 and the first
        `id`, or 409 if `data` or `subject` differ or that event has been erased or withdrawn.
        `data` can be 256 KiB and 64 levels deep.
        """
        return self.publish(request, batch=False)


class PublishBatch(PublishView):
    @operation(
        "publish_events",
        {202: serializers.Receipts},
        body=serializers.NewEvents,
        refusals=[409],
        storing=Storing.NEVER,
        parameters=[
            idempotency.parameter("An event with no `idempotency_key` gets `<this>:<its place>`.")
        ],
    )
    def post(self, request: Request) -> Any:
        """Publish a batch of events.

        All are accepted or none, and the error names every bad event. With `partial`, the good
        ones are accepted and each has its own result. A batch can have 500 events and 8 MiB.
        """
        return self.publish(request, batch=True)
