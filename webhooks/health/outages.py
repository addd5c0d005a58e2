"""Noticing that the fault is ours: most merchants have stopped answering at the same time.

While such an outage lasts, a request that gets no answer uses up no attempt and counts against no
endpoint. Those from the minute before it was noticed are given back by `attempt_refunds`.
"""

import logging
from datetime import datetime, timedelta

from django.db import IntegrityError, transaction
from django.db.models import Exists, Max, OuterRef
from django.db.models.functions import Coalesce
from django.utils import timezone

from webhooks import sql
from webhooks.contract.outcomes import ANSWERED
from webhooks.messaging import wakeups
from webhooks.models import AttemptCount, Endpoint, EndpointState, Outage
from webhooks.models.attempt_count import PERIOD, period_of

RECENT = timedelta(minutes=1)
# An endpoint counts toward an outage only if it had answered this recently before it fell silent.
ANSWERED_WITHIN = timedelta(hours=1)
LEAST_MERCHANTS = 20
LEAST_PERCENT = 80
# After this, endpoints that are really gone must be able to reach their suspension.
LONGEST = timedelta(hours=2)

logger = logging.getLogger(__name__)


def latest() -> Outage | None:
    return Outage.objects.order_by("-id").first()


def review() -> bool:
    """Start or end an outage as the latest requests say, and return whether one is going on."""
    now, last = timezone.now(), latest()
    current = last if last and last.ended_at is None else None
    with sql.indexed_read():
        silent = _silent_merchants(now, last)
    if current is None and silent:
        current = _start(now, silent)
    elif current and (not silent or now - current.detected_at >= LONGEST):
        if Outage.objects.filter(id=current.id, ended_at=None).update(ended_at=now):
            logger.warning("Our outage is over, and unanswered requests count again")
        return False
    if current:
        # This is repeated at each review, because another dispatcher may have recorded failures
        # just as the outage began.
        wakeups.after_commit(wakeups.REFUND)
    return current is not None


def _start(now: datetime, merchants: int) -> Outage | None:
    try:
        with transaction.atomic():
            outage = Outage.objects.create(
                started_at=now - RECENT, detected_at=now, merchants=merchants
            )
    except IntegrityError:  # Another process noticed it at the same moment.
        return Outage.objects.current()
    logger.error("%d merchants have stopped answering, so the fault is taken as ours", merchants)
    return outage


def _silent_merchants(now: datetime, last: Outage | None) -> int:
    """How many merchants' latest request got no answer, or 0 if that is too few to blame us."""
    unanswered = _latest_unanswered(now, last)
    if len(unanswered) < LEAST_MERCHANTS:
        return 0
    answered = _latest_answers(now)
    silent = sum(at > answered.get(merchant, at - RECENT) for merchant, at in unanswered.items())
    tried = len(unanswered.keys() | answered.keys())
    return silent if silent >= LEAST_MERCHANTS and silent * 100 > tried * LEAST_PERCENT else 0


def _latest_unanswered(now: datetime, last: Outage | None) -> dict[str, datetime]:
    fell_silent = OuterRef("unanswered_since")
    answers_before = AttemptCount.objects.alias(at=Coalesce("last_at", "period")).filter(
        endpoint=OuterRef("endpoint"),
        outcome__in=ANSWERED,
        period__gte=fell_silent - ANSWERED_WITHIN - PERIOD,
        at__gte=fell_silent - ANSWERED_WITHIN,
    )
    # During an outage, a gap in our own trying, such as a restart, is no sign that it is over.
    since = last.started_at if last and last.ended_at is None else now - RECENT
    silent = EndpointState.objects.filter(
        Exists(answers_before),
        unanswered_since__isnull=False,
        last_unanswered_at__gte=since,
        endpoint__status=Endpoint.Status.ACTIVE,
    )
    if last and last.ended_at:
        # Endpoints that have not answered since the last outage cannot start another.
        silent = silent.filter(unanswered_since__gt=last.ended_at)
    return dict(silent.values_list("endpoint__merchant").annotate(Max("last_unanswered_at")))


def _latest_answers(now: datetime) -> dict[str, datetime]:
    answers = AttemptCount.objects.filter(
        outcome__in=ANSWERED,
        period__gte=period_of(now - RECENT),
        last_at__gte=now - RECENT,
    )
    return dict(answers.values_list("endpoint__merchant").annotate(Max("last_at")))
