from uuid import UUID

import msgspec

from webhooks.deliveries.heads import Queued
from webhooks.dispatch.loading import Loaded
from webhooks.dispatch.slots import Charge
from webhooks.transport.exchange import Exchange


class Flight(msgspec.Struct):
    """A delivery, from when it is taken in hand until what became of it has been recorded."""

    row: Queued
    delivery: Loaded
    # Of the lease under which it was read.
    token: UUID
    # None if no request is made, because it is erased, stopped or behind an earlier event.
    charge: Charge | None = None
    waited_in_pause: bool = False
    # Whether a later event with its order key waits for its outcome.
    followed: bool = False
    exchange: Exchange | None = None
    # Where its row has been seen since, if something has made it due again.
    moved_to: Queued | None = None

    @property
    def stopped(self) -> bool:
        return bool(self.delivery.size and self.delivery.stop_priority)
