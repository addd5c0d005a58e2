"""The CloudEvents body, serialised once when an event is published."""

import re
from datetime import UTC, datetime
from uuid import UUID

import msgspec

# The `source` of every event, unless WEBHOOKS_EVENT_SOURCE gives another.
DEFAULT_SOURCE = "/payments"
PING = "webhook.ping"
# CloudEvents forbids Unicode's noncharacters in an attribute: one block, and each plane's last two.
_PLANE_ENDS = "".join(chr(plane << 16 | end) for plane in range(17) for end in (0xFFFE, 0xFFFF))
NONCHARACTER = re.compile(f"[\ufdd0-\ufdef{_PLANE_ENDS}]")


def build(
    id: UUID,
    type: str,
    time: datetime,
    version: int,
    data: bytes,
    *,
    subject: str | None = None,
    test: bool = False,
    source: str = DEFAULT_SOURCE,
) -> bytes:
    # The id comes first: receivers compare these opening bytes with the X-Webhook-Id header.
    event: dict[str, object] = {
        "id": id,
        "specversion": "1.0",
        "source": source,
        "type": type,
        "time": time.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "datacontenttype": "application/json",
        "version": version,
    }
    if subject:
        event["subject"] = subject
    if test:
        event["test"] = True
    event["data"] = msgspec.Raw(data)
    return msgspec.json.encode(event)


def in_version(body: bytes, version: int, data: bytes) -> bytes:
    """The same event, with another version's data."""
    event = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
    return msgspec.json.encode({**event, "version": version, "data": msgspec.Raw(data)})


def split(body: bytes) -> tuple[bytes, bytes]:
    """The bytes before the event's data, and the data. With a final `}` they are the event."""
    event = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
    data = bytes(event.pop("data"))
    return msgspec.json.encode(event)[:-1] + b',"data":', data


def data_of(body: bytes) -> bytes:
    """The `data` member, exactly as it was published."""
    return bytes(msgspec.json.decode(body, type=dict[str, msgspec.Raw])["data"])
