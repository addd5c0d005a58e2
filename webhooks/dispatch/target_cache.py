"""Endpoints' URLs and opened keys, kept between requests."""

import time
from itertools import islice
from typing import NamedTuple
from uuid import UUID

from webhooks import sql
from webhooks.dispatch.key_monitor import KeyMonitor
from webhooks.endpoints.targets import target_of
from webhooks.keys import data_keys
from webhooks.keys.unavailable import KeyUnavailable
from webhooks.models import Endpoint
from webhooks.transport.exchange import Target

# How long an opened key stays in memory, at most. A change to the endpoint takes effect at once.
KEPT_SECONDS = 900


class _Kept(NamedTuple):
    target: Target
    revision: int
    expires: float


class TargetCache:
    def __init__(self) -> None:
        self._kept: dict[sql.Id, _Kept] = {}
        self.keys = KeyMonitor()

    def current(self, revisions: dict[sql.Id, int]) -> dict[sql.Id, Target]:
        """Those of these endpoints that can be sent to now."""
        stale = [
            id
            for id, revision in revisions.items()
            if (kept := self._kept.get(id)) is None or kept.revision != revision
        ]
        for id in stale:
            self._kept.pop(id, None)
        if wanted := [id for id in stale if id not in self.keys.waiting]:
            with data_keys.without_waiting():
                self._load(wanted)
        return {id: kept.target for id in revisions if (kept := self._kept.get(id))}

    def forget_old(self) -> None:
        """Call it every second. It drops a few expired entries.

        Dropping all at once would have thousands of endpoints reloaded at the same moment.
        """
        if self.keys.refresh():
            self._kept.clear()
        now = time.monotonic()
        for id in [id for id, kept in islice(self._kept.items(), 128) if kept.expires < now]:
            del self._kept[id]

    def _load(self, ids: list[sql.Id]) -> None:
        spelt = {UUID(id): id for id in ids}
        active = Endpoint.objects.filter(id__in=spelt, status=Endpoint.Status.ACTIVE)
        for endpoint in active.select_related("profile").prefetch_related("secrets"):
            try:
                target = target_of(endpoint)
            except KeyUnavailable as error:
                self.keys.failed(spelt[endpoint.id], error)
            else:
                self.keys.opened(spelt[endpoint.id])
                expires = time.monotonic() + KEPT_SECONDS
                self._kept[spelt[endpoint.id]] = _Kept(target, endpoint.revision, expires)
