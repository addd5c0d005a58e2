"""What we tell a merchant about an endpoint that is failing or falling behind."""

import math
from collections import Counter
from datetime import timedelta
from urllib.parse import urlsplit

from django.conf import settings
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from webhooks import sql
from webhooks.contract import outcomes
from webhooks.health import backlog_growth
from webhooks.history import replay
from webhooks.messaging import notice_pacing, notices
from webhooks.messaging.notice_pacing import Facts, Topic, Trouble
from webhooks.models import Delivery, Endpoint, EndpointReport, Outage
from webhooks.models.attempt import FAILED
from webhooks.models.delivery import has_deliveries
from webhooks.models.endpoint import MAX_RATE_LIMIT
from webhooks.reporting import statistics

# With no new dead letter for this long, their count is taken to be final.
DEAD_LETTERS_SETTLE = timedelta(minutes=2)
# An endpoint is reported once it has failed every attempt for this long.
FAILING_FOR = timedelta(hours=1)
# We suggest a `rate_limit` of this many times the rate of its events, so that a backlog drains.
HEADROOM = 2

Kind = EndpointReport.Kind


def report_suspension(endpoint: Endpoint) -> None:
    backlog = statistics.backlog(endpoint)
    notices.queue(
        f"suspended:{endpoint.id}:{endpoint.suspended_at}",
        endpoint.merchant,
        f"Webhooks to {urlsplit(str(endpoint)).hostname} are suspended",
        f"webhooks/email/{'suspended_for_tls' if endpoint.suspended_for_tls else 'suspended'}.txt",
        endpoint=endpoint,
        errors=latest_errors(endpoint),
        held=backlog.pending + backlog.held,
        missed=replay.missed(endpoint),
        events=settings.WEBHOOKS_SUSPEND_AFTER_EVENTS,
        minutes=settings.WEBHOOKS_SUSPEND_MIN_SECONDS // 60,
        retention_days=settings.WEBHOOKS_RETENTION_DAYS,
    )


def report_dead_letters() -> None:
    """The first is reported at once. If more follow, so does an email with their full count."""
    settled = timezone.now() - DEAD_LETTERS_SETTLE
    latest = _unreported(Endpoint.objects.existing(), Kind.DEAD_LETTERS, "state__last_dead_at")
    subject = "Some webhooks to {hosts} could not be delivered"
    notice_pacing.report(
        Topic(Kind.DEAD_LETTERS, subject, _dead_letter_facts),
        (trouble._replace(changing=trouble.at > settled) for trouble in latest),
    )


def report_failing() -> None:
    """A quiet endpoint is never suspended, and its retries take a day to become dead letters."""
    if Outage.objects.current():
        return
    since = timezone.now() - FAILING_FOR
    # An endpoint whose failures all became dead letters has been reported for those.
    retrying = has_deliveries(
        Delivery.Status.PENDING,
        created_at__lte=since,
        first_attempt_at__lte=since,
        # One with a higher priority is not failing, but waiting for a stop.
        priority__lte=Delivery.Priority.BLOCKED,
    )
    failing = Endpoint.objects.filter(
        retrying, status=Endpoint.Status.ACTIVE, state__failing_since__lte=since
    )
    with sql.indexed_read():
        troubles = _unreported(failing, Kind.FAILING, "state__failing_since")
    subject = "Webhooks to {hosts} keep failing"
    notice_pacing.report(Topic(Kind.FAILING, subject, _failing_facts), troubles)


def report_backlogs() -> None:
    until = backlog_growth.measured_until()
    at_limit = backlog_growth.at_their_limit().values_list("id", "merchant")
    subject = "Webhooks to {hosts} are falling behind"
    notice_pacing.report(
        Topic(Kind.BACKLOG, subject, _backlog_facts, gaps=(notice_pacing.DAY,)),
        (Trouble(id, merchant_id, until) for id, merchant_id in at_limit),
    )


def latest_errors(endpoint: Endpoint) -> list[tuple[str | None, int]]:
    """The commonest errors among its last 50 failures, with their counts."""
    failures = endpoint.attempts.filter(FAILED).order_by("-finished_at")
    errors = failures.values_list("error", flat=True)[:50]
    return Counter(map(outcomes.without_location, errors)).most_common(3)


def _unreported(endpoints: QuerySet[Endpoint], kind: Kind, time_field: str) -> list[Trouble]:
    """Those at which this field holds a time that has not been dealt with."""
    dealt_with = EndpointReport.objects.filter(
        endpoint=OuterRef("id"), kind=kind, trouble_at=OuterRef(time_field)
    )
    new = endpoints.filter(~Exists(dealt_with), **{f"{time_field}__isnull": False})
    return [Trouble(*row) for row in new.values_list("id", "merchant", time_field)]


def _dead_letter_facts(endpoint: Endpoint) -> Facts | None:
    missed = replay.missed(endpoint)
    return {"missed": missed, "errors": latest_errors(endpoint)} if missed.count else None


def _failing_facts(endpoint: Endpoint) -> Facts | None:
    if endpoint.state.failing_since is None:
        return None  # It has just recovered.
    return {"backlog": statistics.backlog(endpoint), "errors": latest_errors(endpoint)}


def _backlog_facts(endpoint: Endpoint) -> Facts | None:
    if (growth := backlog_growth.of(endpoint)) is None:
        return None
    seconds = backlog_growth.GROWING_FOR.total_seconds()
    return {
        "growth": growth,
        "minutes": round(seconds / 60),
        "backlog": statistics.backlog(endpoint),
        "suggested_limit": min(math.ceil(HEADROOM * growth.published / seconds), MAX_RATE_LIMIT),
    }
