"""Turning an endpoint into what the sender needs: its address, opened secrets and options."""

from urllib.parse import urlsplit

from django.conf import settings

from webhooks.contract import addresses
from webhooks.keys import credentials, signing
from webhooks.models import Endpoint
from webhooks.transport import roots
from webhooks.transport.exchange import Target


def target_of(endpoint: Endpoint) -> Target:
    """Raises `KeyUnavailable` if any of its secrets cannot be opened."""
    parts = urlsplit(endpoint.url)
    host = parts.hostname or ""
    plain = parts.scheme == "http"
    refused = plain and not settings.WEBHOOKS_ALLOW_HTTP
    return Target(
        url=endpoint.url,
        keys=signing.keys_of(endpoint),
        scheme=parts.scheme,
        host=host,
        port=parts.port or (80 if plain else 443),
        literal=addresses.literal(host),
        allowed=() if refused else tuple(settings.WEBHOOKS_ALLOWED_NETWORKS),
        roots=roots.path(settings.WEBHOOKS_CA_BUNDLE),
        proxy=settings.WEBHOOKS_EGRESS_PROXY,
        media_type=endpoint.content_type,
        extras=credentials.extras_of(endpoint),
    )
