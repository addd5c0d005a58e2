"""Event ids, which receivers deduplicate by.

A restore from backup forgets the newest events and their idempotency keys, while receivers
remember their ids. So the id of an event with a key is derived from that key, and publishing it
again gives the id that it had.

A key is free again once its event has been pruned, and the new event must not look like a
duplicate. So pruning records the id as spent, and publishing then takes the key's next id.
"""

import hmac
import secrets
from collections.abc import Iterator, Sequence
from functools import cache
from uuid import UUID

from webhooks.models import IdSalt
from webhooks.publishing.validation import CheckedEvent


@cache
def salt() -> bytes:
    return bytes(IdSalt.objects.get().value)


def first(drafts: Sequence[CheckedEvent]) -> Iterator[UUID]:
    # One system call for all, since each call hands the interpreter to another thread.
    random = secrets.token_bytes(16 * len(drafts))
    for index, checked in enumerate(drafts):
        # The stored key also tells a test from a real event, and no part can hold a line break.
        if key := checked.stored_key:
            yield _derived(f"{checked.merchant}\n{checked.type}\n{key}")
        else:
            yield UUID(bytes=random[16 * index : 16 * (index + 1)], version=4)


def after(spent: UUID) -> UUID:
    return _derived(str(spent))


def _derived(name: str) -> UUID:
    return UUID(bytes=hmac.digest(salt(), name.encode(), "sha256")[:16], version=4)
