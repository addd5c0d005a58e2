"""The request that a merchant receives."""

import base64

import msgspec

from webhooks.contract import envelope, signatures
from webhooks.contract.compatibility import Style
from webhooks.contract.signatures import SigningKey

# What every request carries, unless WEBHOOKS_USER_AGENT gives another.
DEFAULT_USER_AGENT = "PaymentPlatform-Webhook/2.0"
# Some firewalls refuse a request that has no `Accept`.
ACCEPT = "Accept: */*"
JSON = "application/json"
# The start of the header that holds a data-only event's other attributes.
ENVELOPE = "X-Webhook-Envelope: "
MEDIA_TYPES = (JSON, "application/cloudevents+json")


class Message(msgspec.Struct, frozen=True):
    """What stays the same on every attempt."""

    event_id: str
    type: str
    version: int
    body: bytes
    # The `Deprecation` and `Sunset` header lines. They follow the catalogue, so a retry can have
    # them although the first attempt did not.
    deprecation: tuple[str, ...] = ()
    # The id that the platform's old system gave the event. A profile sends it in place of ours.
    external_id: str | None = None
    # If `body` is the event's data alone, the bytes that come before it in the whole event.
    opening: bytes = b""

    def in_style(self, style: Style) -> "Message":
        if style.body == "envelope":
            return self
        opening, data = envelope.split(self.body)
        return msgspec.structs.replace(self, body=data, opening=opening)

    def headers(
        self,
        keys: tuple[SigningKey, ...],
        now: float,
        media_type: str = JSON,
        style: Style | None = None,
        user_agent: str = DEFAULT_USER_AGENT,
        url: str = "",
    ) -> list[str]:
        """Header lines for an attempt made at `now`, signed by each key that is valid then."""
        valid = [key for key in keys if key.signs_at(now)]
        if not valid:
            raise ValueError("Nothing is ever sent unsigned.")
        timestamp = int(now)
        standard = signatures.standard_signature(valid, self.event_id, timestamp, self.body)
        return [
            f"Content-Type: {media_type}; charset=utf-8",
            f"User-Agent: {user_agent}",
            ACCEPT,
            f"X-Webhook-Id: {self.event_id}",
            f"X-Webhook-Timestamp: {timestamp}",
            f"X-Webhook-Signature: {signatures.signature(valid, timestamp, self.body)}",
            f"X-Webhook-Key-Id: {','.join([key.id for key in valid])}",
            f"X-Webhook-Event: {self.type}",
            f"X-Webhook-Version: {self.version}",
            f"webhook-id: {self.event_id}",
            f"webhook-timestamp: {timestamp}",
            f"webhook-signature: {standard}",
            *self.deprecation,
            *(self._profile_headers(style, valid, now, url) if style else ()),
        ]

    def _profile_headers(
        self, style: Style, keys: list[SigningKey], now: float, url: str
    ) -> list[str]:
        id = self.external_id or self.event_id
        lines = style.headers(keys, id, self.type, now, self.body, url)
        if not self.opening:
            return lines
        # With these our verifiers rebuild the whole event, and so authenticate its id and type.
        event = b"%b%b}" % (self.opening, self.body)
        signature = signatures.envelope_signature(keys, self.event_id, int(now), event)
        return [
            *lines,
            ENVELOPE + base64.b64encode(self.opening).decode(),
            f"X-Webhook-Envelope-Signature: {signature}",
        ]
