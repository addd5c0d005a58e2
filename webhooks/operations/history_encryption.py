"""Encrypting what was stored before format 3 was in force, while the service runs.

Each step is one short transaction. It takes its rows' locks only if they are free, and otherwise
lets go of all and tries again. So it can neither deadlock with traffic nor undo an erasure.
"""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

from django import db
from django.db import transaction
from django.db.models import Max, Model, QuerySet

from merchants.models import AuditEntry
from webhooks.contract import envelope, outcomes, payloads
from webhooks.contract.refusals import Busy, Refusal
from webhooks.deliveries import first_success
from webhooks.history.retention import REST
from webhooks.inbound.models import Forward, Receipt
from webhooks.keys import bodies, payload_keys
from webhooks.keys.payload_keys import WritingKey
from webhooks.models import (
    Attempt,
    Bookmark,
    Delivery,
    Endpoint,
    Event,
    EventBody,
    Miss,
    Notice,
    RejectedPublish,
    encrypted,
)
from webhooks.models.bulk_job import JobPing
from webhooks.models.days import days_of
from webhooks.publishing import rejections
from webhooks.reporting import counters
from webhooks.sql import database_errors

# How many events, or other rows, one step reads. An event can be 256 KiB, and a receipt 1 MiB.
STEP = 100
# How long a step goes on trying for its locks.
PATIENCE_SECONDS = 60
# How long it waits between those tries.
RETRY_SECONDS = 0.2
# The bookmark that says up to which event a run that was stopped had come.
BOOKMARK = "encrypting history"

# It ends with its line or, in an email, before the count of such errors.
_LOCATION = re.compile(rf"{outcomes.BEFORE_LOCATION}.*?(?=( \(\d+ times?\))?$)", re.MULTILINE)

# It changes rows that are locked, and returns how many it has changed.
Change = Callable[[WritingKey, Sequence[Any]], int]


def endpoints() -> Iterator[int]:
    """Like `history`, for the queries of endpoints' URLs."""
    return _in_steps(Endpoint.objects.all(), _encrypt_fields)


def history() -> Iterator[int]:
    """Yields how many rows each step has changed. Format 3 must be in force."""
    yield from _in_steps(RejectedPublish.objects.exclude(payload=""), _encrypt_rejected)
    yield from _in_steps(Receipt.objects.filter(body__isnull=False), _encrypt_fields)
    yield from _in_steps(Forward.objects.all(), _encrypt_fields)
    # These three quoted a redirect's `Location`, and must stay readable with no key.
    quoting = outcomes.BEFORE_LOCATION
    yield from _in_steps(Notice.objects.filter(body__contains=quoting), partial(_unquote, "body"))
    yield from _in_steps(
        JobPing.objects.filter(error__contains=quoting), partial(_unquote, "error")
    )
    yield from _in_steps(
        AuditEntry.objects.filter(detail__error__icontains=quoting), _unquote_entries
    )
    yield from _events()


def _in_steps(rows: QuerySet[Any], change: Change) -> Iterator[int]:
    rest = ordered = rows.order_by("pk").values_list("pk", flat=True)
    while ids := list(rest[:STEP]):
        yield _step(rows.filter(pk__in=ids), change)
        rest = ordered.filter(pk__gt=ids[-1])


def _events() -> Iterator[int]:
    bookmark, _ = Bookmark.objects.get_or_create(job=BOOKMARK)
    end: datetime | None = Event.objects.aggregate(at=Max("accepted_at"))["at"]
    while end and (after := bookmark.position or counters.BEGINNING) < end:
        ahead = Event.objects.filter(accepted_at__gt=after)
        times = ahead.order_by("accepted_at").values_list("accepted_at", flat=True)
        last = times[STEP - 1 :].first() or end
        changed = _step(ahead.filter(accepted_at__lte=last), _encrypt_events)
        bookmark.position = last
        bookmark.save()
        yield changed
    bookmark.delete()


def _step(rows: QuerySet[Any], change: Change) -> int:
    give_up_at = time.monotonic() + PATIENCE_SECONDS
    while (started := time.monotonic()) < give_up_at:
        try:
            with transaction.atomic():
                key = payload_keys.for_writing()
                changed = change(key, _locked(rows)) if key else 0
        except db.Error as error:
            if database_errors.is_outage(error) or not database_errors.is_temporary(error):
                raise
            time.sleep(RETRY_SECONDS)
        else:
            time.sleep((time.monotonic() - started) * REST)
            return changed
    raise Busy(f"Another transaction has kept some rows locked for {PATIENCE_SECONDS} s.")


def _locked(rows: QuerySet[Any]) -> list[Any]:
    return list(rows.select_for_update(no_key=True, nowait=True))


def _encrypt_events(key: WritingKey, events: Sequence[Event]) -> int:
    """An erasure locks its event first, so all that belongs to these events is ours meanwhile."""
    days = days_of(events)
    own = {"event__in": [event.id for event in events], "day__in": days}
    # This comes first, since it reads the bodies while they need no key.
    _keep_envelopes(events, _locked(Miss.objects.filter(envelope=None, **own)))
    changed = _encrypt_bodies(key, Event.objects.filter(day__in=days), events)
    later = EventBody.objects.filter(**own)
    changed += _encrypt_bodies(key, later, _locked(later))

    deliveries = Delivery.objects.filter(**own)
    changed += _encrypt_first_successes(key, deliveries)
    attempts = Attempt.objects.filter(
        delivery__in=list(deliveries.values_list("id", flat=True)), day__in=days
    )
    ids = list(attempts.values_list("id", flat=True))
    for start in range(0, len(ids), STEP):
        changed += _encrypt_fields(key, _locked(attempts.filter(id__in=ids[start : start + STEP])))
    return changed


def _keep_envelopes(events: Sequence[Event], misses: list[Miss]) -> None:
    by_id = {event.id: event for event in events}
    for miss in misses:
        if (event := by_id[miss.event_id]).stored_body:
            miss.envelope = bodies.envelope_of(bytes(event.body), event.version)
            miss.save(update_fields=["envelope"])


def _encrypt_bodies(key: WritingKey, table: QuerySet[Any], rows: Sequence[Any]) -> int:
    rows = [row for row in rows if row.stored_body and not payload_keys.key_id_of(row.stored_body)]
    plain = [
        bodies.Body(getattr(row, "event_id", row.pk), row.version, row.body, _data_of(row.body))
        for row in rows
    ]
    for row, body, packed in zip(rows, plain, bodies.pack_all(key, plain), strict=True):
        row.body, row.size = packed, len(body.plain)
    return table.bulk_update(rows, ["body", "size"])


def _data_of(body: bytes) -> object:
    """None for data that publishing now refuses, and that no repeat can therefore equal."""
    with suppress(Refusal, ValueError, ArithmeticError, RecursionError):
        return payloads.parse(envelope.data_of(body))
    return None


def _encrypt_first_successes(key: WritingKey, deliveries: QuerySet[Delivery]) -> int:
    found = _locked(deliveries.filter(first_success__isnull=False))
    plain = [each for each in found if not payload_keys.key_id_of(each.first_success)]
    for delivery in plain:
        delivery.first_success = first_success.encrypted(key, delivery)
    return deliveries.bulk_update(plain, ["first_success"], batch_size=STEP)


def _encrypt_rejected(key: WritingKey, rows: Sequence[RejectedPublish]) -> int:
    """Their digest had no key, so it would let a reader of the database check a guess."""
    for row in rows:
        if not encrypted.unopened(row, "payload").startswith(encrypted.TEXT_MARK):
            digest = rejections.digest_of(row.payload)
            same = RejectedPublish.objects.filter(task_id=row.task_id, position=row.position)
            # A message that was delivered both before and after the upgrade has two rows.
            row.digest = f"{digest}-{row.id}" if same.filter(digest=digest).exists() else digest
            same.filter(id=row.id).update(digest=row.digest)
    return _encrypt_fields(key, rows)


def _encrypt_fields(key: WritingKey, rows: Sequence[Model]) -> int:
    changed = 0
    for row in rows:
        values = {
            field.name: field.encrypt(key, plain, field.owner_of(row))
            for field in encrypted.fields_of(type(row))
            if field.secret_in(plain := getattr(row, field.attname))
            and not field.is_encrypted(plain)
        }
        if values:
            # The day saves a search of every partition.
            day = {"day": row.day} if isinstance(row, Attempt) else {}
            changed += type(row)._default_manager.filter(pk=row.pk, **day).update(**values)
    return changed


def _unquote(field: str, key: WritingKey, rows: Sequence[Model]) -> int:
    for row in rows:
        setattr(row, field, _LOCATION.sub("", getattr(row, field)))
        row.save(update_fields=[field])
    return len(rows)


def _unquote_entries(key: WritingKey, entries: Sequence[AuditEntry]) -> int:
    for entry in entries:
        detail = entry.detail | {"error": outcomes.without_location(entry.detail["error"])}
        AuditEntry.objects.filter(id=entry.id).update(detail=detail)
    return len(entries)
