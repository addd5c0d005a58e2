from rest_framework.request import Request
from rest_framework.response import Response

from webhooks.api import paging
from webhooks.api.serializers import catalogue as serializers
from webhooks.api.views.base import MerchantView, PlatformView, operation
from webhooks.catalogue import editing, listing

_PAGE = paging.page_of(serializers.EventType)


class EventTypes(MerchantView):
    @operation("list_event_types", {200: _PAGE}, query=paging.Paging)
    def get(self, request: Request) -> Response:
        """List event types, with their versions, schemas and examples.

        The whole catalogue comes as one page, in order of name.
        """
        return _whole_catalogue()


class PlatformEventTypes(PlatformView):
    @operation("list_platform_event_types", {200: _PAGE}, query=paging.Paging)
    def get(self, request: Request) -> Response:
        """List event types, as merchants see them."""
        return _whole_catalogue()


class OneVersion(PlatformView):
    @operation(
        "put_event_type_version",
        {201: serializers.EventTypeVersion, 200: serializers.EventTypeVersion},
        body=serializers.NewVersion,
        refusals=[409],
    )
    def put(self, request: Request, type: str, version: str) -> Response:
        """Add or change a version of an event type.

        A type's first version is live at once, and later ones are drafts until `live` is true.
        A change that would break the receivers of a live version is a 409 that names the fields.
        """
        kind, created = editing.put(self.actor, type, version, **self.body)
        shown = serializers.EventTypeVersion(listing.entry(kind))
        return Response(shown.data, 201 if created else 200)


def _whole_catalogue() -> Response:
    results = []
    for name, entries in listing.types().items():
        versions = [serializers.EventTypeVersion(entry).data for entry in entries]
        results.append({"type": name, **versions[0], "versions": versions})
    return Response({"results": results, "next": None})
