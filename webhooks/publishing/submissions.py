"""Committing the events of many publishers in one transaction, each with its own result.

Usual events take four round trips to PostgreSQL, however many there are:

1. Read their types from the catalogue.
2. Begin, and read the API keys, the endpoints, and whether today has its partitions.
3. Take the idempotency keys.
4. Insert the events and their deliveries, and commit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from uuid import UUID

import msgspec
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from merchants.authentication import UNKNOWN_KEY
from webhooks import sql
from webhooks.contract.refusals import Refusal, Unauthorized
from webhooks.keys.unavailable import KeyUnavailable
from webhooks.publishing import accepting, validation
from webhooks.publishing.accepting import Receipt
from webhooks.publishing.validation import CheckedEvent
from webhooks.sql import database_errors
from webhooks.sql.halving import halve_on_failure

# How long a group waits for a row that another transaction has locked.
LOCK_TIMEOUT = "5ms"

# For each event. An exception that is no `Refusal` is a fault that this event causes every time.
Results = Sequence[Receipt | Exception]


@dataclass(slots=True, eq=False)
class Submission:
    """The events of one HTTP call, one task, or one run of Kafka records or outbox rows."""

    events: Sequence[object]
    # The bytes that it arrived as, which stand for the memory that it takes.
    size: int = 0
    # If True, none of the events is stored unless all can be.
    atomic: bool = False
    # The caller's API key, which must still be valid at the time of the commit.
    key_id: UUID | None = None
    # For each event, the `traceparent` header that it came with. Empty if none had one.
    traceparents: Sequence[str | None] = ()
    # Called once, on the committing thread, so it must not wait for anything.
    on_done: Callable[["Submission"], object] = lambda submission: None
    # Either `results` is filled in, or `error` says why nothing was decided.
    results: Results = ()
    error: Exception | None = None
    checked: Sequence[CheckedEvent | Refusal] | None = field(default=None, repr=False)


class _Key(msgspec.Struct):
    id: UUID


def commit(group: Sequence[Submission]) -> None:
    """Give each submission its results, or raise and store nothing."""
    unchecked = [each for each in group if each.checked is None]
    checked = iter(validation.check_all([event for each in unchecked for event in each.events]))
    for each in unchecked:
        each.checked = list(islice(checked, len(each.events)))
        if each.traceparents and settings.WEBHOOKS_TRACING:
            each.checked = list(map(_traced, each.checked, each.traceparents))
    while group:
        group = _try_to_commit(group)


def commit_alone(submission: Submission) -> None:
    """Like `commit`, but a fault that one event always causes becomes that event's result."""
    try:
        commit([submission])
    except Exception as error:
        if submission.atomic or _may_pass(error):
            raise
        commit_part = partial(_commit_part, key_id=submission.key_id)
        submission.results = halve_on_failure(
            submission.events, commit_part, at_fault=lambda event, fault: [fault], raises=_may_pass
        )


def _may_pass(error: Exception) -> bool:
    """A repeat needs a key after `SECRET_KEY` has changed. It must wait, and not be rejected."""
    return isinstance(error, KeyUnavailable) or database_errors.is_temporary(error)


def _traced(event: CheckedEvent | Refusal, traceparent: str | None) -> CheckedEvent | Refusal:
    if isinstance(event, Refusal):
        return event
    return msgspec.structs.replace(event, traceparent=traceparent)


def _commit_part(events: Sequence[object], key_id: UUID | None) -> list[Receipt | Exception]:
    part = Submission(events, key_id=key_id)
    commit([part])
    return [part.error] * len(events) if part.error else list(part.results)


def _try_to_commit(group: Sequence[Submission]) -> list[Submission]:
    """Returns the submissions that must be tried again without an atomic one that was refused."""
    with sql.pipelined_transaction():
        if sql.vendor() == "postgresql":
            sql.execute("publishing/limit_waits", lock_timeout=LOCK_TIMEOUT)
        reads = sql.Reads()
        destinations = accepting.Destinations(_events(group), reads)
        allowed = _with_valid_keys(group, reads)
        results = iter(accepting.store(_events(allowed), destinations))
        for each in allowed:
            each.results = list(islice(results, len(each.events)))
        refused = _refused_batches(allowed)
        if not refused:
            return []
        transaction.set_rollback(True)
    return [each for each in allowed if each not in refused]


def _events(group: Sequence[Submission]) -> list[CheckedEvent | Refusal]:
    return [event for each in group for event in each.checked or ()]


def _refused_batches(group: Sequence[Submission]) -> set[Submission]:
    """The atomic submissions that have a refused event.

    One that shares a key or an id with an earlier refused one is left out, to be tried again:
    its conflict may be with an event that is about to be rolled back.
    """
    refused: set[Submission] = set()
    rolled_back: set[object] = set()
    for each in group:
        if each.atomic and any(isinstance(result, Refusal) for result in each.results):
            valid = [event for event in each.checked or () if not isinstance(event, Refusal)]
            keys: set[object] = {event.id for event in valid if event.id}
            keys |= {(e.merchant, e.type, e.stored_key) for e in valid if e.stored_key}
            if not keys & rolled_back:
                refused.add(each)
            rolled_back |= keys
    return refused


def _with_valid_keys(group: Sequence[Submission], reads: sql.Reads) -> list[Submission]:
    keys = [*map(_Key, {each.key_id for each in group if each.key_id})]
    rows = reads.add("publishing/valid_keys", _Key, keys, now=timezone.now())
    valid = {None, *(row.id for row in rows())}
    for each in group:
        if each.key_id not in valid:
            each.error = Unauthorized(UNKNOWN_KEY)
    return [each for each in group if each.error is None]
