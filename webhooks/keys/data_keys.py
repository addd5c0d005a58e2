"""The keys that seal secrets when Vault is in use. They are stored only as Transit wrapped them.

One data key seals every secret, so a process needs one call to Vault however many endpoints there
are, and none for a new endpoint.
"""

import os
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from django.conf import settings
from django.views.decorators.debug import sensitive_variables

from webhooks.keys.data_key_cache import DataKeyCache
from webhooks.keys.unavailable import VaultUnavailable
from webhooks.keys.vault import Access, Vault, Wrapped
from webhooks.models import DataKey

_waiting = ContextVar("waiting", default=True)
_starting = threading.Lock()
# By process id, since a thread does not survive a fork.
_caches: dict[int, DataKeyCache] = {}


def key_cache() -> DataKeyCache:
    with _starting:
        if os.getpid() not in _caches:
            vault = Vault(Access.configured())
            _caches[os.getpid()] = DataKeyCache(vault, settings.WEBHOOKS_VAULT_CACHE_SECONDS)
        return _caches[os.getpid()]


def running_cache() -> DataKeyCache | None:
    """None in a process that has had no need of Vault."""
    return _caches.get(os.getpid())


def forget_all() -> None:
    if running := _caches.pop(os.getpid(), None):
        running.close()


@contextmanager
def without_waiting() -> Iterator[None]:
    """Inside this block, a key that is not in memory raises at once, and is fetched meanwhile."""
    token = _waiting.set(False)
    try:
        yield
    finally:
        _waiting.reset(token)


def preload(*, wait: bool = False) -> None:
    """Ask for every key in use, before anything needs it, and let go of those retired."""
    if settings.WEBHOOKS_KEY_SERVICE == "vault":
        key_cache()  # Keeps the token alive, even before the first secret.
    for row in DataKey.objects.all():
        if row.retired_at is None:
            with suppress(VaultUnavailable):
                key_cache().key(row.id, _wrapped(row), wait=wait)
        elif running := running_cache():
            running.retire(row.id)


@sensitive_variables()
def current() -> tuple[str, bytes]:
    """The id of the key that seals, and the key."""
    row = _newest() or _store(*key_cache().vault.new_data_key(settings.WEBHOOKS_VAULT_KEY))
    return row.id, key_cache().key(row.id, _wrapped(row), wait=_waiting.get())


@sensitive_variables()
def find(id: str) -> bytes | None:
    running = running_cache()
    if (wrapped := running.knows(id) if running else None) is None:
        if (row := DataKey.objects.filter(id=id).first()) is None:
            return None
        wrapped = _wrapped(row)
    return key_cache().key(id, wrapped, wait=_waiting.get())


@sensitive_variables()
def follow_transit_key() -> bool:
    """Start a new data key, unless the Transit key's newest version wraps the present one."""
    key, wrapped = key_cache().vault.new_data_key(settings.WEBHOOKS_VAULT_KEY)
    if (row := _newest()) and _wrapped(row).version == wrapped.version:
        return False
    _store(key, wrapped)
    return True


def describe(id: str) -> str:
    if (row := DataKey.objects.filter(id=id).first()) is None:
        return f"Vault, missing data key {id}"
    return f"Vault, {row.transit_key} {_wrapped(row).version}, data key {id}"


def _newest() -> DataKey | None:
    in_use = DataKey.objects.filter(retired_at=None, transit_key=settings.WEBHOOKS_VAULT_KEY)
    return in_use.order_by("created_at", "id").last()


@sensitive_variables()
def _store(key: bytes, wrapped: Wrapped) -> DataKey:
    row = DataKey.objects.create(
        id=secrets.token_hex(6), transit_key=wrapped.transit_key, wrapped=wrapped.ciphertext
    )
    key_cache().want(row.id, wrapped, key)
    return row


def _wrapped(row: DataKey) -> Wrapped:
    return Wrapped(row.transit_key, row.wrapped)
