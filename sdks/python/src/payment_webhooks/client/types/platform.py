"""The bodies of the platform's own routes."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired, TypedDict

from payment_webhooks.client.types.merchant import (
    Data,
    Delivery,
    EndpointStatus,
    Event,
    Id,
    Mode,
    SuspendedFor,
    Time,
)

ActorKind = Literal["merchant", "platform", "staff", "system"]


class AuditFilter(TypedDict, total=False):
    """Each takes a whole value. `action` can also be a noun or a verb, or several with commas."""

    action: str
    actor: str
    actor_kind: ActorKind
    target: str
    merchant_id: str
    event_id: Id
    since: Time
    until: Time


class AuditEntry(TypedDict):
    id: int
    created_at: str
    actor_kind: ActorKind
    actor: str
    action: str
    merchant_id: str | None
    target: str
    detail: dict[str, Any]


class AuditPage(TypedDict):
    results: list[AuditEntry]
    cursor: str
    next: str | None


class PlatformEvent(Event):
    parent_id: str | None
    idempotency_key: str | None
    withdrawal_id: str | None
    deliveries: list[Delivery]


class EventSummary(TypedDict):
    id: str
    merchant_id: str
    type: str
    test: bool
    subject: str | None
    payment_id: str | None
    order_id: str | None
    external_id: str | None
    accepted_at: str
    delivered: bool
    withdrawn_at: str | None
    withdrawal_id: str | None


class WithdrawalScope(TypedDict, total=False):
    """Either `since` and `until`, which `type` and `merchant` can narrow, or `ids`."""

    since: Time
    until: Time
    type: str
    merchant: str
    ids: Sequence[Id]


class WithdrawalPreview(TypedDict):
    events: int
    delivered: int
    in_feed: int
    merchants: int
    already_withdrawn: int


class Withdrawal(TypedDict):
    id: str
    status: Literal["WAITING", "RUNNING", "FINISHED", "STOPPED", "FAILED"]
    reason: str
    since: str | None
    until: str | None
    type: str | None
    merchant: str | None
    ids: list[str] | None
    total: int
    withdrawn: int
    cancelled: int
    waiting_for_publishes: bool
    error: str | None
    requested_by: str
    created_at: str
    finished_at: str | None


class DeadLetter(Delivery):
    merchant_id: str


class FailingEndpoint(TypedDict):
    id: str
    merchant_id: str
    url: str
    status: EndpointStatus
    mode: Mode
    failing_since: str | None
    paused_since: str | None
    suspended_at: str | None
    suspended_for: SuspendedFor | None


class NewVersion(TypedDict):
    schema: Data
    example: Data
    description: str
    live: NotRequired[bool]
    lookup_fields: NotRequired[list[str]]
    replace: NotRequired[bool]
    deprecated_at: NotRequired[Time | None]
    sunset_at: NotRequired[Time | None]


class NewEvent(TypedDict):
    merchant: str
    type: str
    data: NotRequired[Data]
    versions: NotRequired[Mapping[int, Data]]
    idempotency_key: NotRequired[str]
    subject: NotRequired[str]
    external_id: NotRequired[str]
    time: NotRequired[Time]
    id: NotRequired[Id]
    test: NotRequired[bool]


class Receipt(TypedDict):
    id: str
    deliveries: int


class EventError(TypedDict):
    status: int
    field: str
    detail: str


class BatchResult(TypedDict, total=False):
    id: str
    deliveries: int
    error: EventError


class Merchant(TypedDict):
    id: str
    name: str
    email: str
    parent: str | None
    notice_addresses: list[str]
    endpoint_limit: int
    created_at: str


class Erasure(TypedDict):
    merchant_id: str
    status: Literal["WAITING", "RUNNING", "FINISHED", "STOPPED", "FAILED"]
    total: int | None
    erased: int
    created_at: str
    finished_at: str | None


class NewProfile(TypedDict):
    signature_header: str
    signed_string: NotRequired[str]
    header_value: NotRequired[str]
    separator: NotRequired[str]
    hash: NotRequired[Literal["sha256", "sha1", "sha512"]]
    encoding: NotRequired[Literal["hex", "base64"]]
    key: NotRequired[Literal["text", "base64"]]
    body: NotRequired[Literal["envelope", "data"]]
    id_header: NotRequired[str]
    timestamp_header: NotRequired[str]
    type_header: NotRequired[str]
    timestamp_format: NotRequired[str]


class Profile(NewProfile):
    name: str
    endpoints: int


class Stop(TypedDict):
    id: str
    reason: str
    type: str | None
    merchant: str | None
    waiting: int
    created_by: str
    created_at: str


class PortalLink(TypedDict):
    url: str
    expires_at: str


class Key(TypedDict):
    id: str
    name: str
    last_four: str
    scopes: list[str]
    read_only: bool
    expires_at: str | None
    created_at: str
    last_used_at: str | None
    revoked_at: str | None


class IssuedKey(Key):
    key: str
