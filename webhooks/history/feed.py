"""The polling feed: a merchant's events, in an order that a cursor can follow without a gap.

Each poll locks the merchant's `Feed` row and numbers the committed events that have no position
yet. `positions` says why.

Positions only rise, whatever the clock does. Times are used only to say where a reader starts.

An event is not numbered while a stop covers it, so it comes afterwards as if it had committed late.
Some may have their numbers already. For those, the cursor keeps the reader's place in the stopped
type while it moves on through the others.
"""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import NamedTuple
from uuid import UUID

import msgspec
from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Length
from django.utils import timezone

from merchants import audit
from webhooks import sql
from webhooks.catalogue import Catalogue
from webhooks.contract import envelope, payloads
from webhooks.contract.refusals import Gone
from webhooks.history import lookups, positions, replay, retention
from webhooks.history.feed_cursor import MICROSECOND, Cursor
from webhooks.http import page_size
from webhooks.keys.bodies import unpack_all
from webhooks.models import Event, EventBody, Feed, FeedSample, Stop

# Events are deleted REPLAY_MARGIN after they leave the retention period. A reader at the edge of
# that period gets half of the margin to fetch each page. The other half covers events that
# committed late.
GRACE = retention.REPLAY_MARGIN / 2
# A reader that starts now still gets new events if the clock is then set back by this much.
CLOCK_CORRECTION = timedelta(hours=2)
NUMBERED_AT_START = 2000


@dataclass(frozen=True)
class Entry:
    id: UUID
    type: str
    version: int
    test: bool
    accepted_at: datetime
    body: bytes


@dataclass(frozen=True)
class Page:
    entries: list[Entry]
    cursor: Cursor
    more: bool


def start_at(merchant_id: str, since: datetime | None, *, test: bool = False) -> Cursor:
    """A cursor before the events accepted from `since` on; by default, all that are kept."""
    if since:
        replay.check_range(since)
    since = since or replay.window_start()
    return Cursor(0, since, since, test)


def start_now(merchant_id: str, *, test: bool = False) -> Cursor:
    """A cursor after every event that there is.

    The clock may be ahead, and later events would then seem older than this moment. So the recent
    events are numbered, and are left out by their positions rather than by their times.
    """
    now = timezone.now()
    since = now - CLOCK_CORRECTION
    recent = Event.objects.filter(merchant_id=merchant_id, test=test, accepted_at__gte=since)
    times = recent.order_by("-accepted_at").values_list("accepted_at", flat=True)
    if one_too_many := times[NUMBERED_AT_START:].first():
        since = min(one_too_many + MICROSECOND, now)
    _number(merchant_id, since, NUMBERED_AT_START, test=test, stopped_too=True)
    return Cursor(_head(merchant_id), since, now, test)


def read(merchant_id: str, cursor: Cursor, limit: int, versions: Mapping[str, int]) -> Page:
    """`versions` are the reader's pins, by type."""
    if cursor.unread_from < replay.window_start() - GRACE:
        raise Gone(
            f"was last up to date at {cursor.unread_from:%Y-%m-%dT%H:%M:%SZ}, and events are kept "
            f"for {settings.WEBHOOKS_RETENTION_DAYS} days, so some may be gone. Call without it "
            "to read all that are left, and reconcile the gap with your payment records.",
            "cursor",
        )
    started, catalogue = timezone.now(), Catalogue(merchant_id)
    for name, version in versions.items():
        catalogue.type(name, "versions").schema(version, "versions")
    cursor = _after_clock_correction(merchant_id, cursor, started)
    in_force = list(Stop.objects.in_force().at(merchant_id))
    stopped = {stop.type for stop in in_force if stop.type}
    before, cursor = (
        cursor,
        replace(cursor, behind=dict.fromkeys(stopped, cursor.position) | cursor.behind),
    )
    if any(stop.type is None for stop in in_force) or not cursor.fits:
        return Page([], before, more=False)
    # One more than is shown tells whether more follow.
    _number(merchant_id, cursor.since, limit + 1, test=cursor.test)
    # Every position up to the head is committed, so both queries below see the same events.
    head = max(_head(merchant_id), cursor.position)
    unread = Q(
        _ahead_of(cursor, stopped),
        merchant_id=merchant_id,
        feed_position__lte=head,
        accepted_at__gte=cursor.since,
    )
    events = Event.objects.filter(unread, test=cursor.test, withdrawn_at=None).exclude(size=0)
    rows: list[Event | FeedSample] = [
        *events.defer("body").order_by("feed_position")[: limit + 1],
        *FeedSample.objects.filter(unread).defer("body").order_by("feed_position")[: limit + 1],
    ]
    rows.sort(key=lambda row: row.feed_position)
    choices = _choose_versions(rows[:limit], catalogue, versions)
    shown = choices[: page_size.rows_that_fit(choice.size for choice in choices)]
    entries = _load(shown)
    more = len(rows) > len(shown)
    cursor = cursor.moved_to(shown[-1].row.feed_position if more else head, stopped)
    unread_from = _oldest_unread(merchant_id, cursor) if more or stopped else None
    return Page(entries, replace(cursor, unread_from=unread_from or started), more)


@transaction.atomic
def add_sample(
    actor: audit.Actor, merchant_id: str, event_type: str, version: int | None = None
) -> Entry:
    catalogue = Catalogue(merchant_id)
    catalogued = catalogue.type(event_type, "event_type")
    version = (
        catalogued.resolve(None)
        if version is None
        else catalogued.schema(version, "version").version
    )
    example = catalogue.version(event_type, version).example
    id, now = uuid.uuid4(), timezone.now()
    audit.record(actor, "feed.sampled", id, merchant_id, event_type=event_type)
    sample = FeedSample.objects.create(
        id=id,
        merchant_id=merchant_id,
        type=event_type,
        version=version,
        accepted_at=now,
        feed_position=_take_positions(_lock(merchant_id), 1)[0],
        body=envelope.build(
            id,
            event_type,
            now,
            version,
            payloads.spell(example).encode(),
            test=True,
            source=settings.WEBHOOKS_EVENT_SOURCE,
        ),
    )
    return _entry(sample, version, bytes(sample.body))


def _after_clock_correction(merchant_id: str, cursor: Cursor, now: datetime) -> Cursor:
    """Move back a cursor that is in the future. Its reader may get an event that it has had."""
    if cursor.since > now + replay.CLOCK_ALLOWANCE:
        cursor = replace(cursor, since=now - CLOCK_CORRECTION)
    if positions.is_lost(cursor.position, lambda: _head(merchant_id), now):
        cursor = replace(cursor, position=0, behind={})
    return cursor


def _ahead_of(cursor: Cursor, stopped: set[str]) -> Q:
    """The numbered rows that the reader has not had, and that no stop covers."""
    resumed = {name: at for name, at in cursor.behind.items() if name not in stopped}
    ahead = Q(feed_position__gt=cursor.position) & ~Q(type__in=cursor.behind)
    for name, position in resumed.items():
        ahead |= Q(type=name, feed_position__gt=position)
    # This bound is the one that the index can use.
    return ahead & Q(feed_position__gt=min([cursor.position, *resumed.values()]))


class _Choice(NamedTuple):
    row: Event | FeedSample
    version: int
    size: int


def _choose_versions(
    rows: Sequence[Event | FeedSample], catalogue: Catalogue, pins: Mapping[str, int]
) -> list[_Choice]:
    """The version of each row that the reader gets, and its size. No body is loaded."""
    sizes = lookups.body_sizes([row for row in rows if isinstance(row, Event)])
    samples = FeedSample.objects.filter(id__in=[row.id for row in rows if row.id not in sizes])
    sample_sizes = dict(samples.values_list("id", Length("body")))
    choices = []
    for row in rows:
        if isinstance(row, FeedSample):
            choices.append(_Choice(row, row.version, sample_sizes.get(row.id, 0)))
            continue
        catalogued, supplied = catalogue.type(row.type), sizes[row.id]
        # With no version that is low enough, a higher one is better than a gap.
        version = (
            catalogued.nearest(catalogued.resolve(pins.get(row.type)), supplied) or row.version
        )
        choices.append(_Choice(row, version, supplied[version]))
    return choices


def _load(choices: Sequence[_Choice]) -> list[Entry]:
    rows: list[tuple[UUID, int, bytes | memoryview]] = []
    for model in (Event, FeedSample):
        ids = [c.row.id for c in choices if isinstance(c.row, model) and c.version == c.row.version]
        rows += model.objects.filter(id__in=ids).values_list("id", "version", "body")
    later = [choice for choice in choices if choice.version != choice.row.version]
    for version in {choice.version for choice in later}:
        ids = [choice.row.id for choice in later if choice.version == version]
        stored = EventBody.objects.filter(event__in=ids, version=version)
        rows += stored.values_list("event", "version", "body")
    bodies = {id: body for (id, _, _), body in zip(rows, unpack_all(rows), strict=True)}
    # A row that has no body has just been pruned or erased.
    return [
        _entry(row, version, bodies.pop(row.id))
        for row, version, _ in choices
        if bodies.get(row.id)
    ]


def _entry(row: Event | FeedSample, version: int, body: bytes) -> Entry:
    test = isinstance(row, FeedSample) or row.test
    return Entry(row.id, row.type, version, test, row.accepted_at, body)


class _Unnumbered(msgspec.Struct):
    id: UUID
    day: date


class _Numbered(msgspec.Struct):
    id: UUID
    day: date
    feed_position: int


def _number(
    merchant_id: str, since: datetime, limit: int, *, test: bool, stopped_too: bool = False
) -> None:
    def waiting(limit: int) -> list[_Unnumbered]:
        return sql.fetch(
            "history/unnumbered_events",
            _Unnumbered,
            merchant_id=merchant_id,
            since=since,
            limit=limit,
            test=test,
            stopped_too=stopped_too,
        )

    # Most polls find nothing, and then write and lock nothing.
    if not waiting(1):
        return
    with transaction.atomic():
        feed = _lock(merchant_id)
        events = waiting(limit)
        taken = _take_positions(feed, len(events))
        sql.execute(
            "history/number_events",
            [_Numbered(e.id, e.day, p) for e, p in zip(events, taken, strict=True)],
        )


def _lock(merchant_id: str) -> Feed:
    return Feed.objects.select_for_update().get_or_create(merchant_id=merchant_id)[0]


def _take_positions(feed: Feed, count: int) -> range:
    first = positions.next_after(feed.head)
    feed.head = first + count - 1
    feed.save(update_fields=["head"])
    return range(first, first + count)


def _head(merchant_id: str) -> int:
    return Feed.objects.filter(merchant_id=merchant_id).values_list("head", flat=True).first() or 0


def _oldest_unread(merchant_id: str, cursor: Cursor) -> datetime | None:
    """When the oldest unread event was accepted.

    That need not be the next one by position, since another reader may have numbered newer events
    first.
    """
    events = Event.objects.filter(
        merchant_id=merchant_id,
        test=cursor.test,
        accepted_at__gte=cursor.unread_from,
        withdrawn_at=None,
    ).exclude(size=0)
    read = Q(feed_position__range=(1, cursor.position))
    for name, position in cursor.behind.items():
        read &= ~Q(type=name, feed_position__gt=position)
    unread = events.exclude(read)
    return unread.order_by("accepted_at").values_list("accepted_at", flat=True).first()
