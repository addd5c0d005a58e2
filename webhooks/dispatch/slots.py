"""Counting a dispatcher's open requests, so that no merchant or host can take them all."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import msgspec

SLOTS = 4096
# A request takes one slot for each part of its body this long, which bounds them all at 64 MiB.
SLOT_BYTES = 16 * 1024
PER_MERCHANT = SLOTS // 8
# What slow endpoints may take, and what they, retries and backlogs may take together.
FOR_SLOW = SLOTS // 2
FOR_CATCHING_UP = SLOTS * 3 // 4
# The retry and backlog requests that all dispatchers together keep open to one host and port.
# With fewer, a busy host that answers slowly would take longer to catch up than an outage lasted.
PER_HOST = 500


def slots_for(body_bytes: int) -> int:
    return 1 + body_bytes // SLOT_BYTES


class Charge(msgspec.Struct):
    """What one request counts against, fixed when it starts."""

    merchant_id: str
    host: str
    slots: int
    new: bool
    slow: bool


@dataclass(slots=True)
class Usage:
    per_host: int = PER_HOST
    taken: int = 0
    slow: int = 0
    merchants: dict[str, int] = field(default_factory=dict)
    # Requests that carry no new event: by host, and by host and merchant.
    hosts: dict[object, int] = field(default_factory=dict)

    def copy(self) -> Self:
        return replace(self, merchants=self.merchants.copy(), hosts=self.hosts.copy())

    def allows(self, charge: Charge) -> bool:
        """One may start while any slot is free, or small bodies would keep a large one out."""
        if self.merchants.get(charge.merchant_id, 0) >= PER_MERCHANT:
            return False
        if charge.slow and self.slow >= FOR_SLOW:
            return False
        if self.taken >= (SLOTS if charge.new and not charge.slow else FOR_CATCHING_UP):
            return False
        return charge.new or self.has_room_at(charge.host, charge.merchant_id)

    def has_room_at(self, host: str, merchant_id: str) -> bool:
        """A merchant holds no more of a host's bound than is still free.

        So busy merchants end up with equal parts, and one such part is left for the next to come.
        """
        return self.hosts.get((host, merchant_id), 0) < self.per_host - self.hosts.get(host, 0)

    def add(self, charge: Charge, sign: int = 1) -> None:
        slots = sign * charge.slots
        self.taken += slots
        self.slow += slots * charge.slow
        _count(self.merchants, charge.merchant_id, slots)
        if not charge.new:
            _count(self.hosts, charge.host, sign)
            _count(self.hosts, (charge.host, charge.merchant_id), sign)


def _count(counts: dict[Any, int], key: object, change: int) -> None:
    if total := counts.pop(key, 0) + change:
        counts[key] = total
