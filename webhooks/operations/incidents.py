"""Emailing operators once for each incident, for teams that have no Prometheus."""

import logging
from datetime import datetime, timedelta

from django.conf import settings
from django.core.mail import EmailMessage
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from webhooks.messaging import email_templates, notices
from webhooks.models import Incident
from webhooks.operations import alerts
from webhooks.operations.findings import Alert, Findings

# A condition that comes back within this time is the same incident.
OVER_AFTER = timedelta(minutes=10)

logger = logging.getLogger(__name__)


def review() -> None:
    with_incidents = set(Incident.objects.values_list("alert", flat=True).distinct())
    for alert in alerts.ALERTS:
        try:
            if (findings := alert.find()) or alert.name in with_incidents:
                _follow(alert, findings)
        except Exception:
            logger.exception("The alert %s could not be checked", alert.name)


@transaction.atomic
def _follow(alert: Alert, findings: Findings) -> None:
    """Report what two reviews in a row have found, or one if the alert is `immediate`.

    One is usually not enough: after a restart or a database outage every heartbeat is stale.
    """
    now = timezone.now()
    incidents = Incident.objects.filter(alert=alert.name)
    incidents.exclude(subject__in=findings).filter(
        Q(reported_at=None) | Q(seen_at__lt=now - OVER_AFTER)
    ).delete()
    if alert.immediate:
        _open(alert, findings, now)
    continuing = incidents.filter(subject__in=findings)
    continuing.update(seen_at=now)
    if confirmed := list(continuing.filter(reported_at=None).order_by("id")):
        continuing.filter(reported_at=None).update(reported_at=now)
        _report(alert, confirmed[0], [findings[incident.subject] for incident in confirmed])
    _open(alert, findings, now)


def _open(alert: Alert, findings: Findings, now: datetime) -> None:
    Incident.objects.bulk_create(
        [Incident(alert=alert.name, subject=s, opened_at=now, seen_at=now) for s in findings],
        ignore_conflicts=True,
    )


def _report(alert: Alert, first: Incident, details: list[str]) -> None:
    logger.warning("%s: %s", alert.name, alert.summary)
    message = email(alert, first.opened_at, details)
    notices.store(f"incident:{first.id}", None, str(message.subject), str(message.body))


def email(alert: Alert, since: datetime, details: list[str]) -> EmailMessage:
    facts = {"alert": alert, "since": since, "details": details}
    subject = f"[Webhooks] {alert.summary}"
    written = email_templates.write("webhooks/email/incident.txt", subject, None, **facts)
    return EmailMessage(*written, to=settings.WEBHOOKS_OPS_EMAILS)
