"""A reader's place in the polling feed. Readers store it, so every old encoding stays valid."""

import base64
import struct
import zlib
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Annotated

import msgspec

from webhooks.contract.refusals import Invalid

MICROSECOND = timedelta(microseconds=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_PACKED = struct.Struct("!qqqI")
_BEHIND = dict[
    Annotated[str, msgspec.Meta(pattern="^[!-~]+$")],
    Annotated[int, msgspec.Meta(ge=0, lt=2**63 - 1)],
]
# The bytes of `behind` that fit in the 2,048 characters that the API takes for a cursor.
_ROOM = 1500


@dataclass(frozen=True)
class Cursor:
    position: int
    # This reader skips the events that were accepted before this time.
    since: datetime
    # When the oldest event that it has yet to read was accepted, or when it last caught up.
    unread_from: datetime
    # Whether it reads test events. Otherwise it reads live ones.
    test: bool = False
    # For each type that a stop has withheld from it, its own position among that type's events.
    behind: dict[str, int] = field(default_factory=dict)

    @property
    def fits(self) -> bool:
        """Whether it can be handed back, however far its positions rise."""
        return len(msgspec.json.encode(dict.fromkeys(self.behind, 2**63 - 1))) <= _ROOM

    def moved_to(self, position: int, stopped: set[str]) -> "Cursor":
        """After reading up to this position, in every type but the stopped ones."""
        head = max(position, self.position)
        places = {t: at if t in stopped else max(at, position) for t, at in self.behind.items()}
        behind = {name: at for name, at in places.items() if at < head}
        return replace(self, position=head, behind=behind)

    def encode(self, merchant_id: str) -> str:
        numbers = self.position, microseconds(self.since), microseconds(self.unread_from)
        behind = msgspec.json.encode(self.behind) if self.behind else b""
        # A mangled cursor, or another feed's, would otherwise skip events in silence.
        check = zlib.crc32(f"{merchant_id}{numbers}{'test' * self.test}".encode() + behind)
        return base64.urlsafe_b64encode(_PACKED.pack(*numbers, check) + behind).decode().rstrip("=")

    @classmethod
    def decode(cls, text: str, merchant_id: str, *, test: bool = False) -> "Cursor":
        try:
            raw = base64.urlsafe_b64decode(text + "==")
            position, *times, _ = _PACKED.unpack_from(raw)
            behind = msgspec.json.decode(raw[_PACKED.size :] or b"{}", type=_BEHIND)
            since, unread_from = (_EPOCH + time * MICROSECOND for time in times)
            cursor = cls(position, since, unread_from, test, behind)
            if position >= 0 and cursor.encode(merchant_id) == text:
                return cursor
        except (ValueError, OverflowError, struct.error, msgspec.DecodeError):
            pass
        reason = "is not from your feed in this mode. Pass the last answer's `cursor` as it is."
        raise Invalid(reason, "cursor")


def microseconds(time: datetime) -> int:
    return (time - _EPOCH) // MICROSECOND
