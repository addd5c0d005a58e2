"""What we tell a merchant about an endpoint that is failing."""

from collections import Counter
from datetime import timedelta
from urllib.parse import urlsplit

from django.conf import settings
from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from webhooks.history import replay
from webhooks.messaging import notices
from webhooks.models import Endpoint, EndpointState
from webhooks.models.attempt import FAILED
from webhooks.reporting import statistics

DEAD_LETTER_INTERVAL = timedelta(days=1)


def report_suspension(endpoint: Endpoint) -> None:
    backlog = statistics.backlog(endpoint)
    _queue(
        endpoint,
        f"suspended:{endpoint.id}:{endpoint.suspended_at}",
        "Webhooks to {host} are suspended",
        "suspended",
        held=backlog.pending + backlog.held,
        events=settings.WEBHOOKS_SUSPEND_AFTER_EVENTS,
        minutes=settings.WEBHOOKS_SUSPEND_MIN_SECONDS // 60,
    )


def report_dead_letters() -> None:
    """A quiet endpoint never fails often enough to be suspended, so it needs a notice too."""
    now = timezone.now()
    due = EndpointState.objects.filter(
        Q(dead_reported_at=None, last_dead_at__isnull=False)
        | Q(
            dead_reported_at__lte=now - DEAD_LETTER_INTERVAL,
            last_dead_at__gt=F("dead_reported_at"),
        ),
        endpoint__deleted_at=None,
    )
    for state in due.select_related("endpoint"):
        missed = replay.missed(state.endpoint)
        row = EndpointState.objects.filter(pk=state.pk)
        if not missed.count:
            # The dead letters have been replayed already, so no email is needed and the day's one
            # email stays available.
            row.filter(last_dead_at=state.last_dead_at).update(last_dead_at=None)
            continue
        with transaction.atomic():
            # Only one of two runs at once finds the row still due.
            if row.filter(dead_reported_at=state.dead_reported_at).update(dead_reported_at=now):
                key = f"dead:{state.pk}:{now}"
                subject = "Some webhooks to {host} could not be delivered"
                _queue(state.endpoint, key, subject, "dead_letters", missed=missed)


def latest_errors(endpoint: Endpoint) -> list[tuple[str | None, int]]:
    """The commonest errors among its last 50 failures, with their counts."""
    failures = endpoint.attempts.filter(FAILED).order_by("-finished_at")
    return Counter(failures.values_list("error", flat=True)[:50]).most_common(3)


def _queue(endpoint: Endpoint, key: str, subject: str, template: str, **context: object) -> None:
    notices.queue(
        key,
        endpoint.merchant,
        subject.format(host=urlsplit(endpoint.url).hostname),
        f"webhooks/email/{template}.txt",
        endpoint=endpoint,
        errors=latest_errors(endpoint),
        retention_days=settings.WEBHOOKS_RETENTION_DAYS,
        **context,
    )
