"""What a merchant has chosen for an endpoint. All of it is read from columns with no secret."""

from datetime import timedelta

from cryptography import x509
from django.utils import timezone
from django.utils.html import format_html

from merchants.models import PLATFORM
from webhooks.admin import display
from webhooks.contract import certificates
from webhooks.endpoints.request_options import WARN_DAYS_BEFORE
from webhooks.models import Endpoint, EventType
from webhooks.models.encrypted import unopened
from webhooks.subscriptions import content_filters, pins
from webhooks.support import wording

Facts = list[tuple[str, object]]


def of_events(endpoint: Endpoint) -> Facts:
    pinned = pins.of(endpoint).items()
    live = EventType.objects.filter(live=True)
    versions = [row for row in live if (row.name, row.version) in pinned]
    filters = [
        f"{predicate} (for {predicate.type})" if predicate.type else predicate
        for predicate in content_filters.of(endpoint)
    ]
    facts: Facts = [
        ("Subscribes to", subscription(endpoint)),
        ("Versions", display.lines(map(_version, versions))),
        ("Only when", display.lines(filters) or "No filters"),
    ]
    if endpoint.children:
        others = "Every merchant's" if endpoint.merchant_id == PLATFORM else "Its children's"
        facts.insert(0, ("Also gets", f"{others} events, each with merchantid"))
    if miss := endpoint.last_miss:
        facts.append(("Last missed", format_html("{} {}", display.link(miss.event), miss.reason)))
    return facts


def of_requests(endpoint: Endpoint) -> Facts:
    return [
        ("Content type", endpoint.content_type),
        ("JWT", "Sent in Authorization" if endpoint.jwt else "Not sent"),
        *_if_used(endpoint),
        ("Custom headers", ", ".join(endpoint.header_names) or "None"),
        ("Client certificate", _client_certificate(endpoint.client_certificate)),
        ("Trusted roots", _roots(endpoint.trusted_root)),
        ("TLS", tls_versions(endpoint)),
    ]


def subscription(endpoint: Endpoint) -> str:
    return "Every event" if "*" in endpoint.events else ", ".join(endpoint.events)


def tls_versions(endpoint: Endpoint) -> str:
    last_day = endpoint.tls_1_2_allowed_until
    return f"TLS 1.3, or TLS 1.2 until {last_day}" if last_day else "TLS 1.3 only"


def tls_badge(endpoint: Endpoint) -> str:
    """Empty for an endpoint that simply uses TLS 1.3."""
    if endpoint.deleted_at:
        return ""
    if last_day := endpoint.tls_1_2_allowed_until:
        return wording.badge(f"TLS 1.2 until {last_day}", "warn")
    return wording.badge("No TLS 1.3", "bad") if endpoint.suspended_for_tls else ""


def _if_used(endpoint: Endpoint) -> Facts:
    client = unopened(endpoint, "oauth") or {}
    facts: Facts = [
        ("OAuth2", client and f"{client['client_id']} at {wording.address(client['token_url'])}"),
        *((f"OAuth2 {name}", client.get(name)) for name in ("scope", "audience", "resource")),
        ("Public key", endpoint.public_key),
        ("Compatibility profile", endpoint.profile and display.link(endpoint.profile)),
    ]
    return [(label, value) for label, value in facts if value]


def _version(version: EventType) -> str:
    if not version.deprecated_at:
        return display.link(version)
    note = f"Ends on {version.sunset_at:%Y-%m-%d}" if version.sunset_at else "Deprecated"
    return format_html("{} {}", display.link(version), wording.badge(note, "warn"))


def _client_certificate(pem: str) -> str:
    return _described(certificates.leaf(pem)) if pem else "None"


def _roots(pem: str) -> str:
    if not pem:
        return "The public ones"
    return display.lines(map(_described, x509.load_pem_x509_certificates(pem.encode())))


def _described(certificate: x509.Certificate) -> str:
    end = certificate.not_valid_after_utc
    left = end - timezone.now()
    if left <= timedelta(0):
        expiry = wording.badge(f"Expired on {end:%Y-%m-%d}", "bad")
    else:
        soon = left <= timedelta(days=max(WARN_DAYS_BEFORE))
        expiry = wording.badge(f"Expires on {end:%Y-%m-%d}", "warn" if soon else "")
    return format_html("{} {}", certificate.subject.rfc4514_string(), expiry)
