"""A dispatcher's lease on its share of the shards, which makes it their endpoints' only sender.

- A request starts only if it will have ended before the lease does. The dispatcher counts that on
  its monotonic clock, from before it asked for the renewal. The others go by the database's clock.
- A shard is given up only once its answers have been recorded, so nothing is sent twice.
- The token is a fence. A lapsed lease is deleted before its shards are taken, and a failure is
  recorded only while its lease's row is locked. So a dispatcher that was frozen spoils nothing.
- The row also lists the hosts at which the dispatcher is catching up. Those that list one host
  share its bound equally.
"""

import math
import time
import uuid
from collections import Counter
from collections.abc import Collection, Iterable
from datetime import timedelta

import msgspec
from django.db.models import BooleanField, ExpressionWrapper, Q
from django.db.models.functions import Now

from webhooks import models, sql
from webhooks.contract.outcomes import ATTEMPT_SECONDS
from webhooks.contract.shards import SHARDS

# A dead dispatcher's endpoints wait this long. A live one has 3 s in which to renew.
LENGTH = timedelta(seconds=8)
# Dispatchers that have yet to join those listed at a host share this part of its bound.
NEWCOMERS_SHARE = 0.1

# A lease that ends too far ahead was renewed before the database's clock was put back.
_LAPSED = ~Q(expires_at__range=(Now(), Now() + 2 * LENGTH))


class _Held(msgspec.Struct):
    found: int


class Lease:
    def __init__(self) -> None:
        self.token = uuid.uuid4()
        # The shards that it sends to. Its row also has those that it is about to give up.
        self.shards: frozenset[int] = frozenset()
        self._start_by = -math.inf
        self.host_shares: dict[str, float] = {}
        self._listed: set[str] = set()

    def covers(self, token: uuid.UUID) -> bool:
        """Whether a request that was chosen under this token may start now."""
        return token is self.token and time.monotonic() < self._start_by

    def renew(self, busy: Collection[int] = (), hosts: Collection[str] = ()) -> None:
        """`busy` has the shards with answers still to record."""
        asked_at, terms = time.monotonic(), {"expires_at": Now() + LENGTH, "hosts": list(hosts)}
        if not models.Lease.objects.filter(token=self.token).update(**terms):
            self.token, self.shards = uuid.uuid4(), frozenset()
            models.Lease.objects.create(token=self.token, **terms)
        lapsed = ExpressionWrapper(_LAPSED, BooleanField())
        rows = list(models.Lease.objects.annotate(lapsed=lapsed))
        leases = {row.token: row.shards for row in rows}
        if any(row.lapsed for row in rows) or self._wanted(leases, busy) != leases.get(self.token):
            leases = self._rebalance(busy)
        self.shards = frozenset(leases.get(self.token, [])[: self._due(leases)])
        self._start_by = asked_at + LENGTH.total_seconds() - ATTEMPT_SECONDS
        self._share_hosts(set(hosts), [row.hosts or () for row in rows if not row.lapsed])

    def give_up(self) -> None:
        if self._start_by > -math.inf:
            models.Lease.objects.filter(token=self.token).delete()
            self.shards, self._start_by = frozenset(), -math.inf

    def _share_hosts(self, own: set[str], listed: Iterable[Iterable[str]]) -> None:
        """It gets its share of a host only once the others have had a renewal to see it."""
        settled, self._listed = own & self._listed, own
        sharing = Counter(host for hosts in listed for host in hosts)
        self.host_shares = {
            host: 1 / count if host in settled else NEWCOMERS_SHARE * len(self.shards) / SHARDS
            for host, count in sharing.items()
            if host in settled or count > (host in own)
        }

    def _due(self, leases: dict[uuid.UUID, list[int]]) -> int:
        if self.token not in leases:
            return 0
        each, extra = divmod(SHARDS, len(leases))
        return each + (sorted(leases).index(self.token) < extra)

    def _wanted(self, leases: dict[uuid.UUID, list[int]], busy: Collection[int]) -> list[int]:
        """Its own shards and then free ones, up to its share. Past that, those that are busy."""
        own, due = leases.get(self.token, []), self._due(leases)
        free = sorted(set(range(SHARDS)).difference(*leases.values()))
        return [*own, *free][:due] + [shard for shard in own[due:] if shard in busy]

    def _rebalance(self, busy: Collection[int]) -> dict[uuid.UUID, list[int]]:
        with sql.indexed_transaction(durable=True):
            # This lock lets one dispatcher at a time take shards.
            models.JobLock.objects.select_for_update().get_or_create(job="shards")
            lapsed = models.Lease.objects.filter(_LAPSED).exclude(token=self.token)
            gone = list(lapsed.select_for_update(skip_locked=True).values_list("token", flat=True))
            models.Lease.objects.filter(token__in=gone).delete()
            leases = dict(models.Lease.objects.values_list("token", "shards"))
            wanted = self._wanted(leases, busy)
            if models.Lease.objects.filter(token=self.token).update(shards=wanted):
                leases[self.token] = wanted
        return leases


def still_held(tokens: Collection[uuid.UUID]) -> set[uuid.UUID]:
    """Those of these leases that nobody has taken over. They stay so until the commit."""
    return {token for token in tokens if sql.fetch("dispatch/fence", _Held, token=token)}
