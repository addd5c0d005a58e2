"""What the sender is given, and what it hands back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from uuid import UUID

import msgspec

from webhooks.contract import addresses, oauth, retries
from webhooks.contract.compatibility import Style
from webhooks.contract.extras import Extras
from webhooks.contract.message import DEFAULT_USER_AGENT, Message
from webhooks.contract.outcomes import Outcome
from webhooks.contract.signatures import SigningKey


@dataclass(frozen=True, slots=True)
class Target:
    """An endpoint, with what is the same for each request to it worked out once."""

    url: str
    keys: tuple[SigningKey, ...]
    scheme: str
    host: str
    port: int
    literal: addresses.Address | None
    allowed: tuple[addresses.Network, ...]
    roots: str
    proxy: str = field(repr=False)
    media_type: str
    extras: Extras | None
    style: Style | None = None
    user_agent: str = DEFAULT_USER_AGENT
    tokens: "TokenSource | None" = None
    # When its time on TLS 1.2 ends, or ended. The sender goes by this, so no job can be late.
    tls_1_2_ends_at: datetime | None = None
    # The sender keeps its TLS sessions under this key. A resumed session checks no certificate on
    # either side, so they are never shared with another endpoint, or used after this one changes.
    cache_key: object = field(default_factory=object, compare=False, repr=False)

    def permitted(self, found: Sequence[addresses.Address]) -> list[addresses.Address]:
        return [each for each in found if self.may_connect(each)]

    def may_connect(self, address: addresses.Address) -> bool:
        return addresses.may_connect(address, self.scheme, self.allowed)

    def allows_tls_1_2(self, at: datetime) -> bool:
        return self.tls_1_2_ends_at is not None and at < self.tls_1_2_ends_at


@dataclass(frozen=True)
class TokenSource:
    """Where one endpoint's OAuth2 tokens come from. Two that are equal can share a token."""

    endpoint_id: UUID
    # A token is never sent to a URL other than the one that it was fetched for.
    endpoint_url: str
    client: oauth.Client
    target: Target = field(compare=False)


class Exchange(msgspec.Struct):
    """One attempt, with the fields of the model `Attempt`."""

    outcome: Outcome
    url: str
    started_at: datetime
    finished_at: datetime
    status_code: int | None = None
    error: str | None = None
    dns_ms: float | None = None
    connect_ms: float | None = None
    tls_ms: float | None = None
    first_byte_ms: float | None = None
    request_headers: str = ""
    response_headers: bytes = b""
    response_body: bytes = b""

    @property
    def seconds(self) -> float:
        return (self.finished_at - self.started_at).total_seconds()

    @property
    def retry_after(self) -> float | None:
        """The seconds that the answer asks us to wait."""
        return retries.retry_after_seconds(self.header(b"retry-after"), self.finished_at)

    def header(self, name: bytes) -> str | None:
        """The first response header with this lower-case name, as printable text."""
        for line in self.response_headers.split(b"\n"):
            found, _, value = line.partition(b":")
            if found.rstrip().lower() == name:
                return "".join(filter(str.isprintable, value.decode(errors="replace"))).strip()
        return None

    def stored(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)


class NoMessage:
    """What the sender is given in place of a `Message`, for a handshake alone."""

    body, event_id = b"", ""

    def headers(self, *signing: object, **options: object) -> list[str]:
        return []


class Request(msgspec.Struct):
    target: Target
    message: Message | oauth.TokenRequest | NoMessage
    # Called once, on the sender's thread, so it must not wait for anything.
    done: Callable[[Exchange], object]
    # Asked on the sender's thread just before each start. If false, it is given back unsent.
    may_start: Callable[[], bool] = lambda: True
