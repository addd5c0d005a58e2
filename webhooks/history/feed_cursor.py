"""A reader's place in the polling feed. Readers store it, so its encoding never changes."""

import base64
import struct
import zlib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from webhooks.contract.refusals import Invalid

MICROSECOND = timedelta(microseconds=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_PACKED = struct.Struct("!qqqI")


@dataclass(frozen=True)
class Cursor:
    position: int
    # This reader skips the events that were accepted before this time.
    since: datetime
    # When the oldest event that it has yet to read was accepted, or when it last caught up.
    unread_from: datetime
    # Whether it reads test events. Otherwise it reads live ones.
    test: bool = False

    def encode(self, merchant_id: str) -> str:
        numbers = self.position, microseconds(self.since), microseconds(self.unread_from)
        # A mangled cursor, or another feed's, would otherwise skip events in silence.
        check = zlib.crc32(f"{merchant_id}{numbers}{'test' * self.test}".encode())
        return base64.urlsafe_b64encode(_PACKED.pack(*numbers, check)).decode().rstrip("=")

    @classmethod
    def decode(cls, text: str, merchant_id: str, *, test: bool = False) -> "Cursor":
        try:
            position, *times, _ = _PACKED.unpack(base64.urlsafe_b64decode(text + "=="))
            since, unread_from = (_EPOCH + time * MICROSECOND for time in times)
            cursor = cls(position, since, unread_from, test)
            if position >= 0 and cursor.encode(merchant_id) == text:
                return cursor
        except (ValueError, OverflowError, struct.error):
            pass
        reason = "is not from your feed in this mode. Pass the last answer's `cursor` as it is."
        raise Invalid(reason, "cursor")


def microseconds(time: datetime) -> int:
    return (time - _EPOCH) // MICROSECOND
