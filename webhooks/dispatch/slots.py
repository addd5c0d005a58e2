"""Counting a dispatcher's requests, so that no merchant or host can take them all. It is pure."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Self

import msgspec

from merchants.models import PLATFORM
from webhooks.dispatch.flow_control import Flow, Limits

# A request holds slots from its start until its answer has been recorded.
SLOTS = 4096
# A request takes one slot for each part of its body this long, which bounds them all at 64 MiB.
SLOT_BYTES = 16 * 1024
# The open catching-up requests of all dispatchers together, to one host and port. With fewer, a
# busy host that answers slowly would take longer to catch up than its outage lasted.
PER_HOST = 500


class Charge(msgspec.Struct):
    """What one request counts against, fixed when it starts."""

    # Whose share of the slots it takes: usually its merchant's.
    holder: str
    host: str
    slots: int
    fresh: bool
    slow: bool
    for_children: bool

    @classmethod
    def of(cls, flow: Flow, *, fresh: bool, body_bytes: int = 0) -> Self:
        slots = 1 + body_bytes // SLOT_BYTES
        return cls(_holder(flow.limits), flow.host, slots, fresh, flow.slow, flow.limits.children)


def _holder(limits: Limits) -> str:
    """A parent's endpoints with `children` have a share apart, so that they never delay its others.

    Each of the platform's has its own. A merchant's do not, or it would gain by registering more.
    """
    if not limits.children:
        return limits.merchant_id
    return f"{limits.merchant_id}/{limits.id if limits.merchant_id == PLATFORM else 'children'}"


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
    holders: Counter[str] = field(default_factory=Counter)
    # The catching-up requests that are open, by host and by host and holder.
    hosts: Counter[str] = field(default_factory=Counter)
    tenants: Counter[tuple[str, str]] = field(default_factory=Counter)

    def copy(self) -> Self:
        counters = ("holders", "hosts", "tenants")
        return replace(self, **{name: getattr(self, name).copy() for name in counters})

    def allows(self, charge: Charge) -> bool:
        """One may start while any slot is free, or small bodies would keep a large one out."""
        if self.taken >= SLOTS:
            return False
        # A holder gets an eighth of the slots. One that takes many merchants' events may need more,
        # and gets it while half of the slots are free. A slow one would crowd out other slow ones.
        may_take_more = charge.for_children and not charge.slow and self.taken < SLOTS // 2
        if self.holders[charge.holder] >= SLOTS // 8 and not may_take_more:
            return False
        # Slow endpoints together get half.
        if charge.slow and self.slow >= SLOTS // 2:
            return False
        # A quarter is kept for fresh work at endpoints that answer promptly.
        if (charge.slow or not charge.fresh) and self.behind >= SLOTS * 3 // 4:
            return False
        return charge.fresh or self._has_room_at(charge.host, charge.holder)

    def add(self, charge: Charge) -> None:
        self._count_slots(charge, charge.slots)
        self._count_at_host(charge, 1)

    def note_answered(self, charge: Charge) -> None:
        """Its host has room for another at once, although it keeps its slots."""
        self._count_at_host(charge, -1)

    def note_recorded(self, charge: Charge) -> None:
        self._count_slots(charge, -charge.slots)

    def _count_slots(self, charge: Charge, slots: int) -> None:
        self.taken += slots
        self.slow += slots * charge.slow
        self.behind += slots * (charge.slow or not charge.fresh)
        _count(self.holders, charge.holder, slots)

    def _count_at_host(self, charge: Charge, sign: int) -> None:
        if not charge.fresh:
            _count(self.hosts, charge.host, sign)
            _count(self.tenants, (charge.host, charge.holder), sign)

    def _has_room_at(self, host: str, holder: str) -> bool:
        """A merchant holds no more of a host's bound than is still free.

        So busy merchants end up with equal parts, and one such part is left for the next to come.
        """
        bound = PER_HOST * self.host_shares.get(host, self.usual_share)
        return self.tenants[host, holder] < bound - self.hosts[host]


def _count(counts: Counter[str] | Counter[tuple[str, str]], key: object, change: int) -> None:
    if total := counts.pop(key, 0) + change:  # type: ignore[call-overload]
        counts[key] = total  # type: ignore[index]
