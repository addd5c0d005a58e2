"""Counting a dispatcher's requests, so that no merchant or host can take them all. It is pure."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Self

import msgspec

from webhooks.dispatch.flow_control import Flow

# A request holds slots from its start until its answer has been recorded.
SLOTS = 4096
# A request takes one slot for each part of its body this long, which bounds them all at 64 MiB.
SLOT_BYTES = 16 * 1024
# The open catching-up requests of all dispatchers together, to one host and port. With fewer, a
# busy host that answers slowly would take longer to catch up than its outage lasted.
PER_HOST = 500


class Charge(msgspec.Struct):
    """What one request counts against, fixed when it starts."""

    merchant_id: str
    host: str
    slots: int
    fresh: bool
    slow: bool

    @classmethod
    def of(cls, flow: Flow, *, fresh: bool, body_bytes: int = 0) -> Self:
        slots = 1 + body_bytes // SLOT_BYTES
        return cls(flow.limits.merchant_id, flow.host, slots, fresh, flow.slow)


@dataclass(slots=True)
class Usage:
    # This dispatcher's part of `PER_HOST` at the hosts that some lease lists, and at any
    # other. See `Lease`.
    host_shares: dict[str, float] = field(default_factory=dict)
    usual_share: float = 1.0
    taken: int = 0
    slow: int = 0
    # The slots of requests that are slow or catching up.
    behind: int = 0
    merchants: Counter[str] = field(default_factory=Counter)
    # Catching-up requests, by host and by host and merchant.
    hosts: Counter[str] = field(default_factory=Counter)
    tenants: Counter[tuple[str, str]] = field(default_factory=Counter)

    def copy(self) -> Self:
        counters = ("merchants", "hosts", "tenants")
        return replace(self, **{name: getattr(self, name).copy() for name in counters})

    def allows(self, charge: Charge) -> bool:
        """One may start while any slot is free, or small bodies would keep a large one out."""
        # A merchant gets an eighth of the slots, and slow endpoints together get half.
        if self.taken >= SLOTS or self.merchants[charge.merchant_id] >= SLOTS // 8:
            return False
        if charge.slow and self.slow >= SLOTS // 2:
            return False
        # A quarter is kept for fresh work at endpoints that answer promptly.
        if (charge.slow or not charge.fresh) and self.behind >= SLOTS * 3 // 4:
            return False
        return charge.fresh or self._has_room_at(charge.host, charge.merchant_id)

    def add(self, charge: Charge, sign: int = 1) -> None:
        slots = sign * charge.slots
        self.taken += slots
        self.slow += slots * charge.slow
        self.behind += slots * (charge.slow or not charge.fresh)
        _count(self.merchants, charge.merchant_id, slots)
        if not charge.fresh:
            _count(self.hosts, charge.host, sign)
            _count(self.tenants, (charge.host, charge.merchant_id), sign)

    def _has_room_at(self, host: str, merchant_id: str) -> bool:
        """A merchant holds no more of a host's bound than is still free.

        So busy merchants end up with equal parts, and one such part is left for the next to come.
        """
        bound = PER_HOST * self.host_shares.get(host, self.usual_share)
        return self.tenants[host, merchant_id] < bound - self.hosts[host]


def _count(counts: Counter[str] | Counter[tuple[str, str]], key: object, change: int) -> None:
    if total := counts.pop(key, 0) + change:  # type: ignore[call-overload]
        counts[key] = total  # type: ignore[index]
