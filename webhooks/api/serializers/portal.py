from rest_framework import serializers

from webhooks.api.serializers.base import Input, Line, Output
from webhooks.contract import urls


class NewPortalLink(Input):
    user = Line(required=False, allow_blank=True, help_text="Who will open it, for the audit log.")
    read_only = serializers.BooleanField(required=False, help_text="Its session changes nothing.")  # type: ignore[assignment]
    return_url = Line(
        required=False,
        allow_blank=True,
        allow_null=True,
        max_length=urls.MAX_LENGTH,
        help_text="Where the portal's *Back* link leads. It must be on an origin that may frame "
        "the portal.",
    )


class PortalLink(Output):
    url = serializers.URLField(help_text="Keep it whole: the token is the part after the `#`.")
    expires_at = serializers.DateTimeField()
