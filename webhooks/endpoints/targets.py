"""Turning an endpoint into what the sender needs: its address, opened secrets and options."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit

from django.conf import settings

from webhooks.contract import addresses, message, oauth
from webhooks.contract.extras import Extras
from webhooks.keys import credentials, signing
from webhooks.models import Endpoint
from webhooks.models.endpoint import end_of
from webhooks.transport import roots
from webhooks.transport.exchange import Target, TokenSource


def target_of(endpoint: Endpoint) -> Target:
    """Raises `KeyUnavailable` if any of its secrets cannot be opened."""
    endpoint.refuse_if_copied()
    style = endpoint.profile.style if endpoint.profile else None
    target = replace(
        _target_at(endpoint.url, credentials.extras_of(endpoint)),
        keys=signing.keys_of(endpoint),
        media_type=message.JSON if style and style.body == "data" else endpoint.content_type,
        style=style,
        tls_1_2_ends_at=_tls_1_2_ends_at(endpoint),
    )
    if client := credentials.oauth_client_of(endpoint):
        source = TokenSource(endpoint.id, endpoint.url, client, _token_target(target, client))
        return replace(target, tokens=source)
    return target


def for_handshake(endpoint: Endpoint) -> Target:
    """Only its host and what TLS needs, so nothing could be signed. It may be unsaved."""
    trust = None
    if (endpoint.client_certificate or endpoint.trusted_root) and (
        own := credentials.extras_of(endpoint)
    ):
        trust = Extras(identity=own.identity, trusted_root=own.trusted_root)
    parts = urlsplit(endpoint.url)
    target = _target_at(f"{parts.scheme}://{parts.netloc}", trust)
    return replace(target, tls_1_2_ends_at=_tls_1_2_ends_at(endpoint))


def _tls_1_2_ends_at(endpoint: Endpoint) -> datetime | None:
    if endpoint.tls_1_2_until is None:
        return None
    last_day = endpoint.tls_1_2_allowed_until
    return end_of(last_day) if last_day else datetime.min.replace(tzinfo=UTC)


def _token_target(endpoint: Target, client: oauth.Client) -> Target:
    """It gets the client certificate, but none of the custom headers, and never TLS 1.2."""
    own = endpoint.extras or Extras()
    # A private endpoint may well have a public token server, so both kinds of root count.
    trusted = own.trusted_root and f"{own.trusted_root}\n{Path(endpoint.roots).read_text()}"
    return _target_at(client.token_url, Extras(client.secret_headers, None, own.identity, trusted))


def _target_at(url: str, extras: Extras | None) -> Target:
    parts = urlsplit(url)
    host = parts.hostname or ""
    plain = parts.scheme == "http"
    refused = plain and not settings.WEBHOOKS_ALLOW_HTTP
    return Target(
        url=url,
        keys=(),
        scheme=parts.scheme,
        host=host,
        port=parts.port or (80 if plain else 443),
        literal=addresses.literal(host),
        allowed=() if refused else tuple(settings.WEBHOOKS_ALLOWED_NETWORKS),
        roots=roots.path(settings.WEBHOOKS_CA_BUNDLE),
        proxy=settings.WEBHOOKS_EGRESS_PROXY,
        media_type=message.JSON,
        extras=extras,
        user_agent=settings.WEBHOOKS_USER_AGENT,
    )
