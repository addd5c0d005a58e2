"""An endpoint's custom headers, client certificate, private root, tokens and content type."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.utils import timezone
from django.views.decorators.debug import sensitive_variables

from webhooks import formats
from webhooks.contract import certificates, custom_headers, message, oauth, typed_input, urls
from webhooks.contract.refusals import Invalid
from webhooks.keys import credentials, token_rotation
from webhooks.messaging import notices
from webhooks.models import Credential, Endpoint

NAMES = ("headers", "client_certificate", "trusted_root", "jwt", "oauth", "content_type")
WARN_DAYS_BEFORE = (1, 7, 30)


@dataclass
class Change:
    """Checked options: values for the endpoint's own fields, and secrets to keep or erase."""

    fields: dict[str, Any] = field(default_factory=dict)
    secrets: dict[str, str | None] = field(default_factory=dict, repr=False)
    # The names of saved headers that stay beside the given ones.
    kept_headers: list[str] = field(default_factory=list)


def take(options: dict[str, Any]) -> Change:
    """Remove these options from an endpoint's others, and check them. None turns one off."""
    given = {name: options.pop(name) for name in NAMES if name in options}
    change = Change(kept_headers=options.pop("kept_headers", []))
    if "headers" in given:
        _take_headers(change, given["headers"] or {})
    if "client_certificate" in given:
        _take_identity(change, given["client_certificate"])
    if "trusted_root" in given:
        pem = given["trusted_root"]
        change.fields["trusted_root"] = certificates.roots(pem) if pem else ""
    if "jwt" in given:
        change.fields["jwt"] = bool(given["jwt"])
    if "oauth" in given:
        _take_oauth(change, given["oauth"])
    if "content_type" in given:
        change.fields["content_type"] = _content_type(given["content_type"] or message.JSON)
    return change


@sensitive_variables()
def apply(endpoint: Endpoint, change: Change, former_url: str | None = None) -> None:
    """Set its fields, and check that they go together. `keep_secrets` stores the rest."""
    former_token_url = endpoint.oauth and endpoint.oauth["token_url"]
    # Otherwise anyone with an API key could read the values by pointing the URL at themselves.
    moved = former_url and not urls.same_host(former_url, str(endpoint))
    kept = change.kept_headers if "header_names" in change.fields else endpoint.header_names
    if moved and kept:
        reason = "must be given again, or removed, when the URL's host or port changes."
        raise Invalid(reason, "headers")
    if change.kept_headers:
        saved = credentials.headers_of(endpoint)
        given = json.loads(change.secrets[Credential.Kind.HEADERS] or "{}")
        _take_headers(change, {name: saved[name] for name in kept} | given)
    for name, value in change.fields.items():
        setattr(endpoint, name, value)
    check_headers(endpoint)
    if endpoint.oauth and Credential.Kind.CLIENT_SECRET not in change.secrets:
        if not former_token_url:
            raise Invalid("is required.", "oauth.client_secret")
        if moved or not urls.same_host(former_token_url, endpoint.oauth["token_url"]):
            reason = "must be given again when the host or port of either URL changes."
            raise Invalid(reason, "oauth.client_secret")


def check_headers(endpoint: Endpoint) -> None:
    """No two of its options may set the same header."""
    of_profile = endpoint.profile.style.header_names if endpoint.profile else []
    taken: dict[str, str] = {}
    for option, setter, names in (
        ("profile", "the profile", of_profile),
        ("headers", "a custom header", endpoint.header_names),
        ("jwt", "the JWT", ["Authorization"] if endpoint.jwt else []),
        ("oauth", "OAuth2", ["Authorization"] if endpoint.oauth else []),
    ):
        for name in names:
            if (other := taken.setdefault(name.lower(), setter)) != setter:
                reason = f"Both {other} and {setter} set the {name} header. Remove one."
                raise Invalid(reason, option)


def keep_secrets(endpoint: Endpoint, change: Change) -> None:
    """Call it in the transaction that saves the endpoint."""
    for kind, plain in change.secrets.items():
        credentials.keep(endpoint, kind, plain)
    if endpoint.jwt:
        token_rotation.ensure_key()


def checked_url(url: str) -> str:
    allowed, http = settings.WEBHOOKS_ALLOWED_NETWORKS, settings.WEBHOOKS_ALLOW_HTTP
    return urls.normalise(url, allowed, allow_http=http)


def warn_of_expiring_certificates() -> None:
    now = timezone.now()
    horizon = now + timedelta(days=max(WARN_DAYS_BEFORE))
    expiring = Endpoint.objects.existing().filter(
        client_certificate_expires_at__range=(now, horizon)
    )
    for endpoint in expiring.select_related("merchant"):
        if (expires_at := endpoint.client_certificate_expires_at) is None:
            continue
        days = next(days for days in WARN_DAYS_BEFORE if expires_at <= now + timedelta(days=days))
        notices.queue(
            f"certificate:{endpoint.id}:{expires_at}:{days}",
            endpoint.merchant,
            f"The client certificate for {urlsplit(str(endpoint)).hostname} expires soon",
            "webhooks/email/certificate_expiring.txt",
            endpoint=endpoint,
        )


def _take_headers(change: Change, given: Mapping[str, object]) -> None:
    headers = custom_headers.check(given)
    change.fields["header_names"] = list(headers)
    change.secrets[Credential.Kind.HEADERS] = json.dumps(headers) if headers else None


def _take_identity(change: Change, given: Mapping[str, str] | None) -> None:
    certificate, key, expires_at = "", None, None
    if given is not None:
        pem = (given.get("certificate", ""), given.get("private_key", ""))
        identity = certificates.identity(*pem, timezone.now())
        certificate, key = identity.certificate, identity.private_key
        expires_at = certificates.leaf(certificate).not_valid_after_utc
    change.fields |= {
        "client_certificate": certificate,
        "client_certificate_expires_at": expires_at,
    }
    change.secrets[Credential.Kind.CLIENT_KEY] = key


def _take_oauth(change: Change, given: Mapping[str, str] | None) -> None:
    if given is None:
        change.fields["oauth"] = change.secrets[Credential.Kind.CLIENT_SECRET] = None
        return
    names = [setting.name for setting in fields(oauth.Client)]
    if given.keys() - set(names):
        raise Invalid(f"takes only {', '.join(names)}.", "oauth")
    values = {
        name: typed_input.line(given.get(name) or "", f"oauth.{name}", oauth.MAX_SECRET)
        for name in names
    }
    for name in ("token_url", "client_id"):
        if not values[name]:
            raise Invalid("is required.", f"oauth.{name}")
    try:
        values["token_url"] = checked_url(values["token_url"])
    except Invalid as refusal:
        raise Invalid(refusal.reason, "oauth.token_url") from None
    values["credentials_in"] = values["credentials_in"].lower() or oauth.PLACES[0]
    if values["credentials_in"] not in oauth.PLACES:
        raise Invalid(f"must be {' or '.join(oauth.PLACES)}.", "oauth.credentials_in")
    if secret := values.pop("client_secret"):
        change.secrets[Credential.Kind.CLIENT_SECRET] = secret
    if values["resource"]:
        formats.require_newest("An OAuth2 resource", "oauth.resource")
    else:
        # Format 2's processes run beside ours during an upgrade, and fail on a key that is new.
        del values["resource"]
    change.fields["oauth"] = values


def _content_type(typed: str) -> str:
    media_type = typed.partition(";")[0].strip().lower()
    if media_type not in message.MEDIA_TYPES:
        raise Invalid(f"must be {' or '.join(message.MEDIA_TYPES)}.", "content_type")
    return media_type
