"""Withdrawing events that the platform published by mistake: choosing them, and starting the job.

A withdrawn event keeps its payload and its history, but nothing sends it or serves it in the feed
again. `withdrawal_job` does the work, and `withdrawal_report` lists who had the events by then.
"""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Self
from uuid import UUID

from django.db import transaction
from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from merchants import audit
from merchants.models import PLATFORM, Merchant
from webhooks import formats
from webhooks.catalogue import Catalogue
from webhooks.contract.refusals import Conflict, Invalid, NotFound
from webhooks.messaging import wakeups
from webhooks.models import BulkJob, Delivery, Event, Withdrawal, finding
from webhooks.reporting.capped_counts import CappedCount

# A list of this many ids fits in the 64 KiB of a request's body.
MOST_IDS = 1000
# The preview counts exactly, and has to do so within a web request.
MOST_EVENTS = 1_000_000
# In characters.
LONGEST_REASON = 1000

# A condition on events: an endpoint has answered one of their deliveries with a 2xx.
DELIVERED = Exists(
    Delivery.objects.filter(
        event=OuterRef("id"), day=OuterRef("day"), status=Delivery.Status.DELIVERED
    )
)


@dataclass(frozen=True)
class Scope:
    """Which events to withdraw: those of a range, or those with these ids."""

    since: datetime | None = None
    until: datetime | None = None
    type: str | None = None
    merchant: str | None = None
    ids: list[UUID] | None = None

    @classmethod
    def of(cls, withdrawal: Withdrawal) -> Self:
        ids = withdrawal.ids and list(map(UUID, withdrawal.ids))
        return cls(withdrawal.since, withdrawal.until, withdrawal.type, withdrawal.merchant_id, ids)

    @property
    def events(self) -> QuerySet[Event]:
        """Those that have been withdrawn already are among them."""
        conditions = {
            "accepted_at__gte": self.since,
            "accepted_at__lt": self.until,
            "type": self.type,
            "merchant": self.merchant,
            "id__in": self.ids,
        }
        return Event.objects.filter(**{k: v for k, v in conditions.items() if v is not None})


@dataclass(frozen=True)
class Preview:
    """What a withdrawal would take back. Only the last figure counts events withdrawn earlier."""

    events: int
    delivered: int
    in_feed: int
    merchants: int
    already_withdrawn: int


def preview(scope: Scope, expected: int | None = None) -> Preview:
    _check(scope, expected)
    standing = Q(withdrawn_at=None)
    figures = scope.events.aggregate(
        events=Count("id", filter=standing),
        in_feed=Count("id", filter=standing & Q(feed_position__gt=0)),
        merchants=Count("merchant", filter=standing, distinct=True),
        already_withdrawn=Count("withdrawn_at"),
    )
    return Preview(delivered=scope.events.filter(standing, DELIVERED).count(), **figures)


def start(actor: audit.Actor, scope: Scope, reason: str, expected: int | None = None) -> Withdrawal:
    total = _check(scope, expected)
    ids = sorted({str(id) for id in scope.ids}) if scope.ids else None
    with transaction.atomic():
        job = BulkJob.objects.create(
            kind=BulkJob.Kind.WITHDRAWAL, selection={}, requested_by=actor.name, total=total
        )
        withdrawal = Withdrawal.objects.create(
            job=job,
            reason=reason,
            since=scope.since,
            until=scope.until,
            type=scope.type,
            merchant_id=scope.merchant,
            ids=ids,
            created_at=job.created_at,
        )
        detail = {name: value for name, value in asdict(scope).items() if name != "ids"}
        record(actor, "started", withdrawal, reason=reason, events=total, **detail)
        wakeups.after_commit(wakeups.BULK_JOBS)
    return withdrawal


def find(id: UUID) -> Withdrawal:
    return finding.by_id(Withdrawal.objects.select_related("job"), id, "withdrawal")


def record(actor: audit.Actor, what: str, withdrawal: Withdrawal, **detail: object) -> None:
    """Write to the audit log. The entry is no merchant's, whose export would show the reason."""
    audit.record(actor, f"withdrawal.{what}", withdrawal.id, None, job=withdrawal.job_id, **detail)


def check_names(scope: Scope, merchant_field: str = "merchant") -> None:
    """With a misspelt merchant or type, finding no events would read as "nothing went wrong"."""
    if scope.merchant is not None:
        finding.by_id(Merchant.objects.all(), scope.merchant, "merchant", merchant_field)
    if scope.type is not None and scope.type not in Catalogue(PLATFORM).names:
        Catalogue().schema(scope.type)


def _check(scope: Scope, expected: int | None) -> int:
    """Return how many events there are to withdraw."""
    formats.require_newest("A withdrawal")
    if scope.ids is None:
        _check_range(scope)
    else:
        _check_ids(scope, scope.ids)
    count = CappedCount.of(scope.events.filter(withdrawn_at=None).values("id"), MOST_EVENTS)
    if count.capped:
        raise Invalid(f"This range has more than {MOST_EVENTS:,} events. Withdraw it in parts.")
    if expected not in (None, count.value):
        raise Conflict(
            f"is {expected:,}, but the count is now {count}. Nothing was withdrawn. Look at the "
            "preview again.",
            "expected",
        )
    return count.value


def _check_range(scope: Scope) -> None:
    if scope.since is None or scope.until is None:
        missing = "since" if scope.since is None else "until"
        raise Invalid("is required, unless you give event ids.", missing)
    if scope.until > (now := timezone.now()):
        raise Invalid(
            f"cannot be in the future, and it is now {now:%Y-%m-%dT%H:%M:%SZ}. Only a stop holds "
            "back events that have yet to be published.",
            "until",
        )
    if scope.since >= scope.until:
        raise Invalid("must be before the end of the range.", "since")
    check_names(scope)


def _check_ids(scope: Scope, ids: list[UUID]) -> None:
    for name, value in asdict(scope).items():
        if name != "ids" and value is not None:
            raise Invalid("cannot be given together with event ids.", name)
    if not 0 < len(ids) <= MOST_IDS:
        raise Invalid(f"must list from 1 to {MOST_IDS:,} events, but has {len(ids):,}.", "ids")
    known = set(scope.events.values_list("id", flat=True))
    if unknown := [id for id in dict.fromkeys(ids) if id not in known]:
        others = f", nor {len(unknown) - 1:,} more of these" if unknown[1:] else ""
        raise NotFound(f"There is no event {unknown[0]}{others}. Nothing was withdrawn.", "ids")
