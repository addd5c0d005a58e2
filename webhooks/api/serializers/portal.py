from rest_framework import serializers

from webhooks.api.serializers.base import Input, Line, Output


class NewPortalLink(Input):
    user = Line(required=False, allow_blank=True, help_text="Who will open it, for the audit log.")
    read_only = serializers.BooleanField(required=False, help_text="Its session changes nothing.")  # type: ignore[assignment]


class PortalLink(Output):
    url = serializers.URLField(help_text="Keep it whole: the token is the part after the `#`.")
    expires_at = serializers.DateTimeField()
