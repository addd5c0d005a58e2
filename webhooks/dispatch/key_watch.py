"""The dispatcher's view of its keys: which endpoints must wait for one, and telling operators."""

import logging
import time
from collections.abc import Collection
from uuid import UUID

from webhooks import sql
from webhooks.keys import data_keys
from webhooks.keys.unavailable import KeyUnavailable, VaultUnavailable
from webhooks.operations import key_faults

PRELOAD_SECONDS = 1
# An endpoint that waits for Vault is tried this often all the same: its secret may have moved.
RECHECK_SECONDS = 30

logger = logging.getLogger(__name__)


class KeyWatch:
    def __init__(self) -> None:
        self._reporter = key_faults.Reporter()
        self._waiting: set[sql.Id] = set()
        # A fault that is not Vault's is reported from its second time: once may be a race.
        self._failed_once: set[sql.Id] = set()
        self._fault, self._fault_until = "", 0.0
        self._gained = self._lost = 0
        self._preload_at = self._recheck_at = 0.0

    @property
    def waiting(self) -> Collection[sql.Id]:
        """Endpoints at which a claim would only have to be given back."""
        return self._waiting

    def look(self) -> bool:
        """Once a round. True if a data key has left memory, as must all that it opened."""
        now = time.monotonic()
        if now >= self._preload_at:
            # The first round waits for the keys, since nothing could be sent without them.
            data_keys.preload(wait=not self._preload_at)
            self._preload_at = now + PRELOAD_SECONDS
        if now >= self._recheck_at:
            self._waiting.clear()
            self._failed_once.clear()
            self._recheck_at = now + RECHECK_SECONDS
        fault = self._fault if now < self._fault_until else ""
        if (keeper := data_keys.running_keeper()) is None:
            self._reporter.report(fault)
            return False
        keeper.expire()
        self._reporter.report(keeper.trouble() or fault)
        gained, lost = keeper.gained, keeper.lost
        if gained != self._gained:
            self._waiting.clear()
        lapsed, self._gained, self._lost = lost != self._lost, gained, lost
        return lapsed

    def opened(self, endpoint_id: sql.Id) -> None:
        self._failed_once.discard(endpoint_id)

    def failed(self, endpoint_id: sql.Id, error: KeyUnavailable) -> None:
        if isinstance(error, VaultUnavailable):
            self._waiting.add(endpoint_id)
            return
        logger.error("Cannot sign: %s", error, extra={"endpoint_id": UUID(endpoint_id)})
        if endpoint_id in self._failed_once:
            self._fault = f"Cannot sign: {error}"
            self._fault_until = time.monotonic() + key_faults.BELIEVED_FOR.total_seconds()
        self._failed_once.add(endpoint_id)
