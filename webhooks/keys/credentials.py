"""Storing and decrypting an endpoint's custom headers, client key and OAuth2 secret."""

import json

from django.conf import settings
from django.views.decorators.debug import sensitive_variables

from webhooks.contract import oauth
from webhooks.contract.certificates import Identity
from webhooks.contract.extras import Extras
from webhooks.contract.tokens import Bearer
from webhooks.keys import ring, token_keys
from webhooks.keys.unavailable import KeyUnavailable
from webhooks.models import Credential, Endpoint

Kind = Credential.Kind


@sensitive_variables()
def keep(endpoint: Endpoint, kind: str, plain: str | None) -> None:
    """Replace it or, with None, erase it."""
    endpoint.credentials.filter(kind=kind).delete()
    if plain is not None:
        credential = Credential(endpoint=endpoint, kind=kind)
        credential.sealed = ring.seal(plain, owner(credential))
        credential.save()


@sensitive_variables()
def extras_of(endpoint: Endpoint) -> Extras | None:
    """None for a plain endpoint, which costs no query."""
    sealed = endpoint.header_names or endpoint.client_certificate
    if not (sealed or endpoint.jwt or endpoint.trusted_root):
        return None
    bearer = identity = None
    if endpoint.jwt:
        bearer = Bearer(settings.WEBHOOKS_PUBLIC_URL, str(endpoint.id), token_keys.signers())
    if endpoint.client_certificate:
        identity = Identity(endpoint.client_certificate, _open(endpoint, Kind.CLIENT_KEY))
    return Extras(headers_of(endpoint), bearer, identity, endpoint.trusted_root)


@sensitive_variables()
def headers_of(endpoint: Endpoint) -> dict[str, str]:
    return dict(json.loads(_open(endpoint, Kind.HEADERS))) if endpoint.header_names else {}


@sensitive_variables()
def oauth_client_of(endpoint: Endpoint) -> oauth.Client | None:
    if not endpoint.oauth:
        return None
    return oauth.Client(**endpoint.oauth, client_secret=_open(endpoint, Kind.CLIENT_SECRET))


def owner(credential: Credential) -> str:
    return f"endpoint {credential.endpoint_id} {credential.kind}"


def _open(endpoint: Endpoint, kind: str) -> str:
    # If the endpoint has changed since it was read, the credential may be meant for another host.
    # Matching on the revision rules that out.
    credential = endpoint.credentials.filter(
        kind=kind, endpoint__revision=endpoint.revision
    ).first()
    if credential is None:
        raise KeyUnavailable(f"endpoint {endpoint.id} changed while it was being read.")
    return ring.unseal(credential.sealed, owner(credential))
