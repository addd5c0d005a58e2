from rest_framework.request import Request
from rest_framework.response import Response

from webhooks.api.serializers import portal as serializers
from webhooks.api.views.base import PlatformView, operation
from webhooks.api.views.merchants import find_merchant
from webhooks.portal import visits


class PortalLinks(PlatformView):
    @operation(
        "create_portal_link",
        {201: serializers.PortalLink},
        body=serializers.NewPortalLink,
        secret=True,
    )
    def post(self, request: Request, merchant_id: str) -> Response:
        """Make a link to a merchant's portal.

        It works once, within 15 minutes, and opens a session of 4 hours that can do whatever the
        merchant's key can. Both end with the platform key that asked for the link.
        """
        link = visits.invite(self.actor, find_merchant(merchant_id), self.key, **self.body)
        return Response(serializers.PortalLink(link).data, 201)
