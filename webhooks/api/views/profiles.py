from rest_framework.request import Request
from rest_framework.response import Response

from webhooks.api import paging
from webhooks.api.serializers import profiles as serializers
from webhooks.api.views.base import PlatformView, operation
from webhooks.endpoints import profiles
from webhooks.models import Profile


class Profiles(PlatformView):
    @operation("list_profiles", {200: paging.page_of(serializers.Profile)}, query=paging.Paging)
    def get(self, request: Request) -> Response:
        """List compatibility profiles.

        They all come as one page, in order of name.
        """
        results = serializers.Profile(Profile.objects.all(), many=True).data
        return Response({"results": results, "next": None})


class OneProfile(PlatformView):
    @operation(
        "put_profile",
        {201: serializers.Profile, 200: serializers.Profile},
        body=serializers.NewProfile,
        refusals=[409],
    )
    def put(self, request: Request, name: str) -> Response:
        """Add or replace a compatibility profile.

        A change applies at once to every endpoint that is on it.
        """
        profile, created = profiles.put(self.actor, name, **self.body)
        return Response(serializers.Profile(profile).data, 201 if created else 200)

    @operation("delete_profile", {204: None}, refusals=[409])
    def delete(self, request: Request, name: str) -> Response:
        """Delete a compatibility profile that no endpoint is on."""
        profiles.delete(self.actor, name)
        return Response(status=204)
