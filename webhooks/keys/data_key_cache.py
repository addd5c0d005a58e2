"""Unwrapped data keys, in memory for a bounded time, and the thread that keeps them there.

- A key is forgotten `kept_seconds` after Vault last unwrapped it, so sealing Vault takes effect.
- The thread unwraps each key again long before that, so nobody waits while Vault is well.
- Only the thread calls Vault here, and never with the lock held, so a frozen Vault stops no one.
"""

import logging
import math
import threading
import time
from dataclasses import dataclass, field

from django.views.decorators.debug import sensitive_variables

from webhooks.keys.unavailable import VaultUnavailable
from webhooks.keys.vault import Vault, Wrapped

# This is also how soon an outage of Vault is noticed, while the cached keys still have minutes
# left.
REFRESH_SECONDS = 10
RETRY_SECONDS = 2
# How long a caller waits for a key that is not in memory. All callers share one such wait.
WAIT_SECONDS = 4

logger = logging.getLogger(__name__)


@dataclass
class _Entry:
    wrapped: Wrapped
    wanted_at: float
    wait_until: float
    key: bytes | None = field(default=None, repr=False)
    expires: float = 0
    refresh_at: float = 0
    error: str = ""


class DataKeyCache:
    def __init__(self, vault: Vault, kept_seconds: float) -> None:
        self.vault = vault
        # How many keys have entered and left memory. Callers compare these to know when their own
        # caches are out of date.
        self.gained = self.lost = 0
        self._kept_seconds = kept_seconds
        self._refresh_seconds = min(REFRESH_SECONDS, kept_seconds / 4)
        self._retry_seconds = min(RETRY_SECONDS, self._refresh_seconds)
        self._entries: dict[str, _Entry] = {}
        self._retired: set[str] = set()
        self._changed = threading.Condition()
        self._wake = threading.Event()
        self._login_error = ""
        self._closed = False
        threading.Thread(target=self._run, name="vault", daemon=True).start()

    def knows(self, id: str) -> Wrapped | None:
        entry = self._entries.get(id)
        return entry.wrapped if entry else None

    @sensitive_variables()
    def want(self, id: str, wrapped: Wrapped, key: bytes | None = None) -> None:
        """Have this key in memory from now on. Pass `key` if Vault has just given it."""
        with self._changed:
            entry = self._entry(id, wrapped)
            if key:
                self._hold(entry, key)

    @sensitive_variables()
    def key(self, id: str, wrapped: Wrapped, *, wait: bool) -> bytes:
        with self._changed:
            self.expire()
            entry = self._entry(id, wrapped)
            patience = entry.wait_until - time.monotonic() if wait else 0
            self._changed.wait_for(lambda: entry.key or entry.error, max(patience, 0))
            if entry.key is None:
                raise VaultUnavailable(entry.error or "Vault has not answered yet.")
            return entry.key

    def retire(self, id: str) -> None:
        """Drop this key from memory, once. If it is asked for again, it is cached as usual."""
        with self._changed:
            if id not in self._retired and (entry := self._entries.get(id)):
                entry.wanted_at = -math.inf
            self._retired.add(id)

    def expire(self) -> None:
        """Drop keys that are too old. Readers call this too, since the thread may be waiting for
        Vault.
        """
        now = time.monotonic()
        with self._changed:
            for id, entry in list(self._entries.items()):
                unwanted = entry.wanted_at + max(self._kept_seconds, REFRESH_SECONDS) < now
                if entry.key and (unwanted or entry.expires < now):
                    entry.key = None
                    entry.wait_until = now + WAIT_SECONDS
                    self.lost += 1
                if unwanted:
                    del self._entries[id]

    def trouble(self) -> str:
        """Why the last call to Vault failed, or "" if all is well."""
        with self._changed:
            errors = [entry.error for entry in self._entries.values() if entry.error]
        return self._login_error or next(iter(errors), "")

    def close(self) -> None:
        self._closed = True
        self._wake.set()

    def _entry(self, id: str, wrapped: Wrapped) -> _Entry:
        now = time.monotonic()
        if id not in self._entries:
            self._entries[id] = _Entry(wrapped, now, now + WAIT_SECONDS)
            self._wake.set()
        self._entries[id].wanted_at = now
        return self._entries[id]

    def _hold(self, entry: _Entry, key: bytes) -> None:
        now = time.monotonic()
        self.gained += entry.key is None
        entry.key, entry.error = key, ""
        entry.expires, entry.refresh_at = now + self._kept_seconds, now + self._refresh_seconds
        self._changed.notify_all()

    def _run(self) -> None:
        reported = ""
        while not self._closed:
            self._wake.clear()
            try:
                self._refresh()
            except Exception:
                logger.exception("Keys could not be refreshed")
            if (trouble := self.trouble()) != reported:
                if trouble:
                    logger.error("%s", trouble)
                else:
                    logger.info("Vault answers again.")
                reported = trouble
            self._wake.wait(self._retry_seconds if trouble else self._retry_seconds / 2)

    @sensitive_variables()
    def _refresh(self) -> None:
        self.expire()
        try:
            self.vault.stay_logged_in()
            self._login_error = ""
        except VaultUnavailable as error:
            self._login_error = str(error)
        with self._changed:
            due = [each for each in self._entries.values() if each.refresh_at <= time.monotonic()]
        for entry in due:
            try:
                if self._login_error:
                    raise VaultUnavailable(self._login_error)
                key = self.vault.unwrap(entry.wrapped)
            except VaultUnavailable as error:
                with self._changed:
                    entry.error = str(error)
                    self._changed.notify_all()
            else:
                with self._changed:
                    self._hold(entry, key)
