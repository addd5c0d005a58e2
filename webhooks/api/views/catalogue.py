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
        return _whole_catalogue(self.merchant_id)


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

        Unless `live` says otherwise, a type's first version is live and later ones are drafts.
        A change that would break the receivers of a live version is a 409 that names the fields.
        """
        kind, created = editing.put(self.actor, type, version, **self.body)
        shown = serializers.EventTypeVersion(listing.entry(kind))
        return Response(shown.data, 201 if created else 200)

    @operation("delete_event_type_version", {204: None}, refusals=[409])
    def delete(self, request: Request, type: str, version: str) -> Response:
        """Delete a version in which no event was ever published.

        It must be the type's highest. Deleting the only version removes the type.
        """
        editing.delete(self.actor, type, version)
        return Response(status=204)


def _whole_catalogue(merchant_id: str = "") -> Response:
    results = []
    for name, entries in listing.types(merchant_id).items():
        versions = [serializers.EventTypeVersion(entry).data for entry in entries]
        results.append({"type": name, **versions[0], "versions": versions})
    return Response({"results": results, "next": None})
