"""Asking the OpenID provider who someone is: the authorization code flow with PKCE, by Authlib.

Nothing of the provider's is cached. Its settings and keys are fetched for each sign-in, so a new
key works at once, and one that it has withdrawn no longer does.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.django_client import OAuth
from django.conf import settings
from django.http import HttpRequest
from django.views.decorators.debug import sensitive_variables
from joserfc.errors import JoseError

from webhooks.contract.refusals import Busy, Forbidden, Refusal
from webhooks.http import slow_calls
from webhooks.staff import provider_users, sessions

# For each call to the provider.
TIMEOUT_SECONDS = 5
# The most that is shown and logged of an error's text, which the provider or a URL supplies.
LONGEST_ERROR = 200
# What Authlib raises for an answer that is not a JSON object, or lacks a field.
_MALFORMED_ANSWER = (ValueError, LookupError, AttributeError, TypeError, RuntimeError)

logger = logging.getLogger(__name__)


class ProviderUnavailable(Refusal):
    """The provider is away, or what answers at its address is not an OpenID provider."""


@sensitive_variables()
def start(request: HttpRequest, callback_url: str, next_url: str) -> str:
    """Return the provider's URL to which the browser goes."""
    client = _client()
    with _calling_the_provider():
        authorization = client.create_authorization_url(callback_url)
    sessions.await_provider(request)
    client.save_authorize_data(request, redirect_uri=callback_url, next=next_url, **authorization)
    return str(authorization["url"])


def next_url_of(callback: HttpRequest) -> str | None:
    """None unless this browser started the sign-in, and has not finished it yet."""
    started = _client().framework.get_state_data(callback.session, callback.GET.get("state"))
    return str(started["next"]) if started else None


@sensitive_variables()
def finish(callback: HttpRequest) -> dict[str, Any]:
    """Return the person's claims.

    Authlib checks the ID token's signature, issuer, audience, nonce and times.
    """
    client = _client()
    with _calling_the_provider():
        token = client.authorize_access_token(callback)
        if "id_token" not in token:
            raise Forbidden("The identity provider sent no ID token.")
        claims = dict(token["userinfo"])
        # Many providers keep the ID token short, and give the other claims only when asked.
        lacks_groups = provider_users.groups_claimed(claims) is None
        lacks_name = not provider_users.name_claimed(claims)
        if (lacks_groups or lacks_name) and "userinfo_endpoint" in client.server_metadata:
            return dict(client.userinfo(token=token)) | claims
        return claims


@sensitive_variables()
def _client() -> Any:
    return OAuth().register(
        "staff",
        client_id=settings.WEBHOOKS_OIDC_CLIENT_ID,
        client_secret=settings.WEBHOOKS_OIDC_CLIENT_SECRET or None,
        server_metadata_url=f"{settings.WEBHOOKS_OIDC_ISSUER}/.well-known/openid-configuration",
        client_kwargs={
            "scope": settings.WEBHOOKS_OIDC_SCOPES,
            "code_challenge_method": "S256",
            "default_timeout": TIMEOUT_SECONDS,
        },
    )


@contextmanager
def _calling_the_provider() -> Iterator[None]:
    try:
        # Anyone can start a sign-in, so a slow provider could otherwise take every web thread.
        with slow_calls.admit("single sign-on"):
            yield
    except Busy:
        raise ProviderUnavailable(
            "The identity provider is slow, and others are waiting."
        ) from None
    except (AuthlibBaseError, JoseError) as error:
        said = "".join(filter(str.isprintable, str(error)))[:LONGEST_ERROR].rstrip(": .")
        raise Forbidden(f"The identity provider's answer does not let you in ({said}).") from None
    except (requests.RequestException, *_MALFORMED_ANSWER) as error:
        logger.error("Single sign-on cannot use %s: %r", settings.WEBHOOKS_OIDC_ISSUER, error)
        raise ProviderUnavailable(_what_is_wrong(error)) from None


def _what_is_wrong(error: Exception) -> str:
    match error:
        case requests.exceptions.SSLError():
            return "We cannot make a trusted connection to the identity provider."
        case requests.ConnectionError() | requests.Timeout():
            return "The identity provider does not answer."
        case requests.HTTPError(response=response) if response is not None:
            return f"The identity provider answered with status {response.status_code}."
    return "The answer from WEBHOOKS_OIDC_ISSUER is not one that an OpenID provider gives."
