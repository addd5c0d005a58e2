"""An endpoint's options for high-trust receivers. The secret parts go in and never come out."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from webhooks import models
from webhooks.api.serializers.base import Input, Line, Output
from webhooks.contract import certificates, custom_headers, message, oauth


@extend_schema_field({"type": "object", "additionalProperties": {"type": "string"}})
class _Headers(serializers.DictField):
    """Passed on unchecked, because DRF's error messages would quote the secret values."""


class NewClientCertificate(Input):
    certificate = serializers.CharField(help_text="In PEM, with any intermediate certificates.")
    private_key = serializers.CharField(help_text="In PEM, unencrypted. Never shown again.")


class OAuthClient(Output):
    token_url = serializers.CharField()
    client_id = serializers.CharField()
    scope = serializers.CharField(required=False)
    audience = serializers.CharField(required=False)
    resource = serializers.CharField(
        default="", help_text="The API that the token is for, as in RFC 8707."
    )
    credentials_in = serializers.ChoiceField(
        oauth.PLACES, required=False, help_text="Default: `header`, as HTTP Basic."
    )


class NewOAuthClient(OAuthClient):
    client_secret = serializers.CharField(
        required=False,
        help_text="Never shown again. It can be left out of a change, unless the host or port of "
        "`url` or `token_url` changes.",
    )


@extend_schema_field(NewOAuthClient)
class _OAuth(serializers.DictField):
    """Passed on unchecked, because DRF would ignore a misspelt name in it."""


class NewRequestOptions(Input):
    headers = _Headers(
        required=False,
        allow_null=True,
        help_text=f"Up to {custom_headers.MOST} headers to add, replacing any earlier ones. Their "
        "values are never shown again, and must be given again when the URL's host changes.",
    )
    client_certificate = NewClientCertificate(required=False, allow_null=True)
    trusted_root = serializers.CharField(
        required=False,
        allow_null=True,
        help_text="Roots in PEM, trusted for this endpoint in place of the public ones.",
    )
    jwt = serializers.BooleanField(
        required=False, help_text="Send a JWT in `Authorization`, beside the signatures."
    )
    oauth = _OAuth(
        required=False,
        allow_null=True,
        help_text="OAuth2 client credentials, with which we get a bearer token to send.",
    )
    content_type = Line(
        required=False, help_text=" or ".join(map("`{}`".format, message.MEDIA_TYPES))
    )


class ClientCertificate(Output):
    subject = serializers.CharField()
    expires_at = serializers.DateTimeField()


class RequestOptions(Output):
    header_names = serializers.ListField(child=serializers.CharField())
    client_certificate = serializers.SerializerMethodField()
    trusted_root = serializers.SerializerMethodField()
    jwt = serializers.BooleanField()
    oauth = OAuthClient(allow_null=True)
    content_type = serializers.ChoiceField(message.MEDIA_TYPES)

    @extend_schema_field(ClientCertificate(allow_null=True))
    def get_client_certificate(self, endpoint: models.Endpoint) -> dict[str, Any] | None:
        if not endpoint.client_certificate:
            return None
        leaf = certificates.leaf(endpoint.client_certificate)
        about = {"subject": leaf.subject.rfc4514_string(), "expires_at": leaf.not_valid_after_utc}
        return dict(ClientCertificate(about).data)

    def get_trusted_root(self, endpoint: models.Endpoint) -> str | None:
        return endpoint.trusted_root or None


class SourceAddresses(Output):
    addresses = serializers.ListField(
        child=serializers.CharField(), help_text="In CIDR form. Empty if they are not fixed."
    )


class KeySet(Output):
    keys = serializers.ListField(child=serializers.DictField(child=serializers.CharField()))
