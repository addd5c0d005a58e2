"""The bodies of the merchant's routes."""

from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import Any, Literal, NotRequired, TypedDict
from uuid import UUID

from payment_webhooks import Event as Payload
from payment_webhooks.client._json import RawJson

Id = str | UUID
# A date, a datetime with a time zone, or ISO 8601 text.
Time = date | str
Data = Mapping[str, Any] | RawJson
EndpointStatus = Literal["ACTIVE", "DISABLED", "SUSPENDED_UNHEALTHY"]
SuspendedFor = Literal["failures", "no_tls_1_3"]
Mode = Literal["live", "test"]
DeliveryStatus = Literal["PENDING", "HELD", "DELIVERED", "DEAD", "CANCELLED"]


class Predicate(TypedDict):
    field: str
    op: Literal["eq", "ne", "in", "not_in", "gt", "gte", "lt", "lte", "present", "absent"]
    value: NotRequired[Any]
    type: NotRequired[str]


class NewClientCertificate(TypedDict):
    certificate: str
    private_key: str


class OAuthClient(TypedDict):
    token_url: str
    client_id: str
    scope: NotRequired[str]
    audience: NotRequired[str]
    resource: NotRequired[str]
    credentials_in: NotRequired[Literal["header", "body"]]


class NewOAuthClient(OAuthClient):
    client_secret: NotRequired[str]


class EndpointOptions(TypedDict, total=False):
    """None removes an option. What is left out stays as it is."""

    events: list[str]
    versions: Mapping[str, int]
    filters: list[Predicate] | None
    description: str
    enabled: bool
    rate_limit: int
    ordered: bool
    children: bool
    secret_rotation: int
    headers: Mapping[str, str] | None
    client_certificate: NewClientCertificate | None
    trusted_root: str | None
    jwt: bool
    oauth: NewOAuthClient | None
    content_type: str
    mode: Mode
    ed25519: bool
    profile: str | None
    tls_1_2_until: date | str | None


class EndpointChanges(EndpointOptions, total=False):
    url: str


class ClientCertificate(TypedDict):
    subject: str
    expires_at: str


class Miss(TypedDict):
    event_id: str
    endpoint_id: str
    version: int
    reason: str
    created_at: str


class Endpoint(TypedDict):
    id: str
    url: str
    status: EndpointStatus
    events: list[str]
    versions: dict[str, int]
    filters: list[Predicate]
    held_types: list[str]
    last_miss: Miss | None
    description: str
    enabled: bool
    disabled_by: str | None
    paused_since: str | None
    suspended_at: str | None
    suspended_for: SuspendedFor | None
    rate_limit: int
    ordered: bool
    children: bool
    secret_rotation: int
    key_id: str | None
    previous_expires_at: str | None
    created_at: str
    header_names: list[str]
    client_certificate: ClientCertificate | None
    trusted_root: str | None
    jwt: bool
    oauth: OAuthClient | None
    content_type: str
    mode: Mode
    ed25519: bool
    public_key: str | None
    profile: str | None
    tls_1_2_until: str | None


class RegisteredEndpoint(Endpoint):
    secret: str


class Rotation(TypedDict):
    secret: str
    key_id: str
    public_key: str | None
    previous_expires_at: str


class Verdict(TypedDict):
    event_id: str
    type: str
    accepted_at: str
    version: int | None
    passes: bool
    excluded_by: str | None


class FilterTrial(TypedDict):
    tried: int
    passed: int
    results: list[Verdict]


class Latency(TypedDict):
    p50: int | None
    p90: int | None
    p95: int | None
    p99: int | None


class Backlog(TypedDict):
    pending: int
    held: int
    oldest_at: str | None


class Statistics(TypedDict):
    since: str
    attempts: int
    success_rate: Decimal | None
    latency_ms: Latency
    failures: dict[str, int]
    backlog: Backlog


class Attempt(TypedDict):
    number: int
    probe: bool
    refunded: bool
    outcome: str
    status_code: int | None
    error: str | None
    started_at: str
    duration_ms: int
    dns_ms: Decimal | None
    connect_ms: Decimal | None
    tls_ms: Decimal | None
    first_byte_ms: Decimal | None
    url: str
    request_headers: dict[str, str]
    response_headers: dict[str, str]
    response_excerpt: str


class Sample(TypedDict):
    ok: bool
    attempt: Attempt


class Verification(TypedDict):
    ok: bool
    status: EndpointStatus
    released: int
    dead: int
    dead_since: str | None
    attempt: Attempt


class Job(TypedDict):
    id: str
    status: Literal["WAITING", "RUNNING", "FINISHED", "STOPPED", "FAILED"]
    total: int | None
    examined: int
    deliveries: int
    withdrawn: int
    error: str | None
    created_at: str
    finished_at: str | None


class Recovery(TypedDict):
    deliveries: int
    withdrawn: NotRequired[int]
    job: NotRequired[Job]


class Redelivery(TypedDict):
    delivery_ids: list[str]


class Event(TypedDict):
    id: str
    merchant_id: str
    type: str
    test: bool
    subject: str | None
    payment_id: str | None
    order_id: str | None
    external_id: str | None
    accepted_at: str
    withdrawn_at: str | None
    payload: Payload | None
    payloads: dict[str, Payload]
    misses: list[Miss]


class Delivery(TypedDict):
    id: str
    event_id: str
    event_merchant_id: str | None
    endpoint_id: str
    version: int
    status: DeliveryStatus
    reason: str | None
    trigger: str
    attempt_count: int
    next_attempt_at: str | None
    waiting_for: str | None
    held_by_platform: bool
    created_at: str
    settled_at: str | None


class DeliveryDetail(Delivery):
    payload: Payload | None
    attempts: list[Attempt]


class FeedEntry(TypedDict):
    """The client adds `body`: the text of `payload` exactly as an endpoint gets it."""

    id: str
    type: str
    version: int
    test: bool
    accepted_at: str
    payload: Payload
    body: str


class FeedPage(TypedDict):
    results: list[FeedEntry]
    cursor: str
    more: bool


class Change(TypedDict):
    field: str
    what: str
    breaking: bool


class EventTypeVersion(TypedDict):
    version: int
    status: str
    live: bool
    deprecated_at: str | None
    sunset_at: str | None
    lookup_fields: list[str]
    changes: list[Change]
    description: str
    schema: dict[str, Any]
    example: dict[str, Any]


class EventType(EventTypeVersion):
    type: str
    versions: list[EventTypeVersion]


class SourceAddresses(TypedDict):
    addresses: list[str]


class KeySet(TypedDict):
    keys: list[dict[str, str]]


class NoticeAddresses(TypedDict):
    email: str
    addresses: list[str]
