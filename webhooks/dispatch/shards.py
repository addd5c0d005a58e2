"""Sharing the endpoints out among dispatchers, so that each endpoint has one sender.

An endpoint's id puts it in one of the shards, and each dispatcher has a lease on its share of them.
When it renews that, it gives up the shards that are beyond its share or takes free ones.

The lease's token is a fence. Each claim locks the lease's row, and an expired lease is deleted
before its shards are taken. So a dispatcher that was frozen can claim nothing more under it.
"""

import time
import uuid
from datetime import timedelta

import msgspec
from django.db.models import Q
from django.db.models.functions import Now

from webhooks import sql
from webhooks.models import Bookmark, Lease

SHARDS = 64
RENEW_SECONDS = 1.0
LEASE = timedelta(seconds=8)

_SHARD_OF_PREFIX = {f"{byte:02x}": byte % SHARDS for byte in range(256)}


class Fence(msgspec.Struct):
    # It is read with the fence only to save each round a statement.
    catalogue_revision: int | None


class Shards:
    def __init__(self) -> None:
        self.held: frozenset[int] = frozenset()
        self._token = uuid.uuid4()
        self._next_renewal = 0.0

    @property
    def share(self) -> float:
        return len(self.held) / SHARDS

    def owns(self, endpoint_id: sql.Id) -> bool:
        return _SHARD_OF_PREFIX[endpoint_id[:2]] in self.held

    def renew(self) -> bool:
        """Call it every round. Returns whether the shards that it holds have changed."""
        if time.monotonic() < self._next_renewal:
            return False
        before = self.held
        # Times are the database's, so that no machine's own clock can end another's lease.
        with sql.indexed_transaction(durable=False):
            own = Lease.objects.filter(token=self._token)
            if not own.update(expires_at=Now() + LEASE):
                own.create(token=self._token, expires_at=Now() + LEASE)
            held = self._rebalance()
        self.held, self._next_renewal = held, time.monotonic() + RENEW_SECONDS
        return held != before

    def fence(self) -> Fence | None:
        """Keep the lease until this transaction ends. None if it has been lost."""
        found = sql.fetch("dispatch/fence", Fence, token=self._token)
        if not found:
            self._next_renewal = 0.0
        return next(iter(found), None)

    def give_up(self) -> None:
        if self._next_renewal or self.held:
            Lease.objects.filter(token=self._token).delete()
            self.held, self._next_renewal = frozenset(), 0.0

    def _rebalance(self) -> frozenset[int]:
        # This lock lets one dispatcher at a time take shards.
        Bookmark.objects.select_for_update().get_or_create(job="shards")
        # A lease that ends too far ahead was renewed before the clock was put back.
        lapsed = Lease.objects.filter(Q(expires_at__lt=Now()) | Q(expires_at__gt=Now() + 2 * LEASE))
        leases = dict(Lease.objects.values_list("token", "shards"))
        if len(leases) > 1:
            gone = list(lapsed.select_for_update(skip_locked=True).values_list("token", flat=True))
            Lease.objects.filter(token__in=gone).delete()
            leases = {token: shards for token, shards in leases.items() if token not in gone}
        each, extra = divmod(SHARDS, len(leases))
        due = each + (sorted(leases).index(self._token) < extra)
        free = set(range(SHARDS)).difference(*leases.values())
        held = [*leases[self._token], *sorted(free)][:due]
        if held != leases[self._token]:
            Lease.objects.filter(token=self._token).update(shards=held)
        return frozenset(held)
