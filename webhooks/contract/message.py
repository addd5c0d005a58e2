"""The request that a merchant receives."""

import msgspec

from webhooks.contract import envelope, signatures
from webhooks.contract.compatibility import Style
from webhooks.contract.signatures import SigningKey

USER_AGENT = "PaymentPlatform-Webhook/2.0"
# Some firewalls refuse a request that has no `Accept`.
ACCEPT = "Accept: */*"
JSON = "application/json"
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

    def in_style(self, style: Style) -> "Message":
        if style.body == "envelope":
            return self
        return msgspec.structs.replace(self, body=envelope.data_of(self.body))

    def headers(
        self,
        keys: tuple[SigningKey, ...],
        now: float,
        media_type: str = JSON,
        style: Style | None = None,
    ) -> list[str]:
        """Header lines for an attempt made at `now`, signed by each key that is valid then."""
        valid = [key for key in keys if key.signs_at(now)]
        if not valid:
            raise ValueError("Nothing is ever sent unsigned.")
        timestamp = int(now)
        standard = signatures.standard_signature(valid, self.event_id, timestamp, self.body)
        return [
            f"Content-Type: {media_type}; charset=utf-8",
            f"User-Agent: {USER_AGENT}",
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
            *(
                style.headers(valid, self.event_id, self.type, timestamp, self.body)
                if style
                else ()
            ),
        ]
