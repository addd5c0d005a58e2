"""Tracking which endpoints must wait for a key, and reporting key faults to operators."""

import logging
import time
from collections.abc import Collection
from uuid import UUID

from webhooks import sql
from webhooks.keys import data_keys
from webhooks.keys.unavailable import KeyUnavailable, VaultUnavailable
from webhooks.reporting import key_faults

# An endpoint that waits for Vault is still tried this often, in case its secret has been
# re-encrypted under another key.
RECHECK_SECONDS = 30

logger = logging.getLogger(__name__)


class KeyMonitor:
    def __init__(self) -> None:
        self._reporter = key_faults.Reporter()
        self._waiting: set[sql.Id] = set()
        # Other faults are reported only when they happen twice, because one may be a race with a
        # change to the endpoint.
        self._failed_once: set[sql.Id] = set()
        self._fault, self._fault_until = "", 0.0
        self._gained = self._lost = 0
        self._recheck_at = 0.0

    @property
    def waiting(self) -> Collection[sql.Id]:
        """The endpoints whose secrets cannot be opened until Vault answers."""
        return self._waiting

    def refresh(self) -> bool:
        """Returns True if a data key expired. The caller must then drop the secrets it opened."""
        now = time.monotonic()
        # The first call waits for the keys, since nothing could be sent without them.
        data_keys.preload(wait=not self._recheck_at)
        if now >= self._recheck_at:
            self._waiting.clear()
            self._failed_once.clear()
            self._recheck_at = now + RECHECK_SECONDS
        fault = self._fault if now < self._fault_until else ""
        if (key_cache := data_keys.running_cache()) is None:
            self._reporter.report(fault)
            return False
        key_cache.expire()
        self._reporter.report(key_cache.trouble() or fault)
        gained, lost = key_cache.gained, key_cache.lost
        if gained != self._gained:
            self._waiting.clear()
        lapsed, self._gained, self._lost = lost != self._lost, gained, lost
        return lapsed

    def opened(self, endpoint_id: sql.Id) -> None:
        self._failed_once.discard(endpoint_id)

    def cannot_decrypt(self, error: KeyUnavailable) -> None:
        """Each waiting delivery meets this every few seconds, so only the first is logged."""
        if isinstance(error, VaultUnavailable):
            return  # The key cache reports that.
        now = time.monotonic()
        if now >= self._fault_until:
            logger.error("Deliveries wait for a key: %s", error)
        self._fault = f"Cannot decrypt a payload: {error}"
        self._fault_until = now + key_faults.VALID_FOR.total_seconds()

    def failed(self, endpoint_id: sql.Id, error: KeyUnavailable) -> None:
        if isinstance(error, VaultUnavailable):
            self._waiting.add(endpoint_id)
            message = "Its deliveries could not be signed, and wait for Vault"
            logger.info(message, extra={"endpoint_id": UUID(endpoint_id)})
            return
        logger.error("Cannot sign: %s", error, extra={"endpoint_id": UUID(endpoint_id)})
        if endpoint_id in self._failed_once:
            self._fault = f"Cannot sign: {error}"
            self._fault_until = time.monotonic() + key_faults.VALID_FOR.total_seconds()
        self._failed_once.add(endpoint_id)
