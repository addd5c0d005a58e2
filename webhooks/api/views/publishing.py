from typing import Any

from rest_framework.request import Request
from rest_framework.response import Response

from webhooks import publishing
from webhooks.api import idempotency
from webhooks.api.idempotency import Storing
from webhooks.api.serializers import publishing as serializers
from webhooks.api.views.base import PlatformView, operation
from webhooks.contract import payloads, typed_input
from webhooks.http import json_body
from webhooks.http.stored_answers import KEY_HEADER

# The largest `data`, and room for the other fields with every character escaped.
MAX_EVENT_BYTES = payloads.MAX_BYTES + 16 * 1024


class Publish(PlatformView):
    @operation(
        "publish_event",
        {202: serializers.Receipt, 200: serializers.Receipt},
        body=serializers.NewEvent,
        refusals=[409],
        storing=Storing.NEVER,
        parameters=[idempotency.parameter("Used when the body has no `idempotency_key`.")],
    )
    def post(self, request: Request) -> Response:
        """Publish an event.

        202 means that it is committed. A repeated `idempotency_key` gets 200 and the first `id`,
        or 409 if `data` or `subject` differ. `data` can be 256 KiB and 64 levels deep.
        """
        event = json_body.event(json_body.read(request, MAX_EVENT_BYTES))
        if not typed_input.is_blank(key := request.headers.get(KEY_HEADER, "")):
            _default_key(event, key)
        receipt = publishing.publish_event(event)
        return Response(_describe(receipt), 200 if receipt.repeat else 202)


class PublishBatch(PlatformView):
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
    def post(self, request: Request) -> Response:
        """Publish a batch of events.

        All are accepted, or none. A batch can have 500 events and 8 MiB.
        """
        events = json_body.events(json_body.read(request, publishing.MAX_BATCH_BYTES))
        if not typed_input.is_blank(key := request.headers.get(KEY_HEADER, "")):
            for index, event in enumerate(events):
                _default_key(event, f"{key}:{index}")
        return Response({"results": [*map(_describe, publishing.publish_batch(events))]}, 202)


def _default_key(event: dict[str, Any], key: str) -> None:
    if typed_input.is_blank(event.get("idempotency_key")):
        event["idempotency_key"] = key


def _describe(receipt: publishing.Receipt) -> dict[str, object]:
    return {"id": receipt.id, "deliveries": receipt.deliveries}
