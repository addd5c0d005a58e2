"""The filters that choose the rows of a list, of its export or of a bulk job."""

from datetime import datetime
from uuid import UUID

import msgspec
from django.db.models import Q


class Selection(msgspec.Struct, frozen=True, omit_defaults=True):
    merchant: str | None = None
    endpoint: UUID | None = None
    type: str | None = None
    reason: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    # When its count was shown to someone. A delivery that has died since then is left out.
    counted_at: datetime | None = None
    # The further filters of the list of inbound receipts.
    q: str | None = None
    provider: str | None = None
    outcome: str | None = None
    signature: str | None = None
    freshness: str | None = None
    key_id: str | None = None

    def within(self, time: str) -> Q:
        bounds = {f"{time}__gte": self.since, f"{time}__lt": self.until}
        return Q(**{lookup: bound for lookup, bound in bounds.items() if bound})


class Step(msgspec.Struct, frozen=True):
    """What one step of a job did. It is over when a step examines nothing and has no cursor."""

    examined: int = 0
    sent: int = 0
    cursor: str = ""
    # How many it skipped because their events have been withdrawn.
    withdrawn: int = 0
