"""An endpoint's custom headers, client certificate, private root, JWT and content type."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

from django.utils import timezone

from webhooks.contract import certificates, custom_headers, message
from webhooks.contract.refusals import Invalid
from webhooks.keys import credentials, token_rotation
from webhooks.messaging import notices
from webhooks.models import Credential, Endpoint

NAMES = ("headers", "client_certificate", "trusted_root", "jwt", "content_type")
WARN_DAYS_BEFORE = (1, 7, 30)


@dataclass
class Change:
    """Checked options: values for the endpoint's own fields, and secrets to keep or erase."""

    fields: dict[str, Any] = field(default_factory=dict)
    secrets: dict[str, str | None] = field(default_factory=dict, repr=False)


def take(options: dict[str, Any]) -> Change:
    """Remove these options from an endpoint's others, and check them. None turns one off."""
    given = {name: options.pop(name) for name in NAMES if name in options}
    change = Change()
    if "headers" in given:
        headers = custom_headers.check(given["headers"] or {})
        change.fields["header_names"] = list(headers)
        change.secrets[Credential.Kind.HEADERS] = json.dumps(headers) if headers else None
    if "client_certificate" in given:
        _take_identity(change, given["client_certificate"])
    if "trusted_root" in given:
        pem = given["trusted_root"]
        change.fields["trusted_root"] = certificates.roots(pem) if pem else ""
    if "jwt" in given:
        change.fields["jwt"] = bool(given["jwt"])
    if "content_type" in given:
        change.fields["content_type"] = _content_type(given["content_type"] or message.JSON)
    return change


def apply(endpoint: Endpoint, change: Change, former_url: str | None = None) -> list[str]:
    """Call it in the transaction that saves the endpoint. Returns the names of what was set."""
    for name, value in change.fields.items():
        setattr(endpoint, name, value)
    if endpoint.jwt and "authorization" in map(str.lower, endpoint.header_names):
        raise Invalid("cannot be on beside a custom Authorization header. Remove one.", "jwt")
    # Otherwise anyone with an API key could read the values by pointing the URL at themselves.
    moved = former_url and urlsplit(former_url)[:2] != urlsplit(endpoint.url)[:2]
    if moved and endpoint.header_names and "header_names" not in change.fields:
        reason = "must be given again, or as null, when the URL's host or port changes."
        raise Invalid(reason, "headers")
    for kind, plain in change.secrets.items():
        credentials.keep(endpoint, kind, plain)
    if endpoint.jwt:
        token_rotation.ensure_key()
    return list(change.fields)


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
            f"The client certificate for {urlsplit(endpoint.url).hostname} expires soon",
            "webhooks/email/certificate_expiring.txt",
            endpoint=endpoint,
        )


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


def _content_type(typed: str) -> str:
    media_type = typed.partition(";")[0].strip().lower()
    if media_type not in message.MEDIA_TYPES:
        raise Invalid(f"must be {' or '.join(message.MEDIA_TYPES)}.", "content_type")
    return media_type
