"""Telling merchants and the operators that an endpoint's time on TLS 1.2 is running out."""

from datetime import date, datetime, timedelta

from django.db.models import Max, QuerySet
from django.utils import timezone

from webhooks.messaging import notice_pacing, notices
from webhooks.messaging.notice_pacing import Facts, Topic, Trouble
from webhooks.models import Endpoint, EndpointReport
from webhooks.models.endpoint import end_of

# A warning goes out when this many days are left.
WARN_DAYS_BEFORE = (1, 7, 30)

KIND = EndpointReport.Kind.TLS_1_2


def warn() -> None:
    horizon = timezone.now().date() + timedelta(days=max(WARN_DAYS_BEFORE))
    ending = Endpoint.objects.on_tls_1_2().filter(tls_1_2_until__lt=horizon)
    rows = ending.values_list("id", "merchant", "tls_1_2_until")
    troubles = [Trouble(id, merchant, _latest_warning(day)) for id, merchant, day in rows if day]
    if troubles:
        subject = "Webhooks to {hosts} will soon need TLS 1.3"
        notice_pacing.report(Topic(KIND, subject, _facts, (notice_pacing.MERCHANT_GAP,)), troubles)
        _tell_operators(ending)


def _latest_warning(last_day: date) -> datetime:
    """When the latest warning for this date fell due. Each such time is reported once."""
    times = [end_of(last_day) - timedelta(days=days) for days in WARN_DAYS_BEFORE]
    return max((time for time in times if time <= timezone.now()), default=min(times))


def _facts(endpoint: Endpoint) -> Facts | None:
    last_day = endpoint.tls_1_2_allowed_until
    return {"last_day": last_day} if last_day else None


def _tell_operators(ending: QuerySet[Endpoint]) -> None:
    """One email that lists them all, whenever a merchant has just been warned."""
    lately = timezone.now() - timedelta(days=1)
    warned = EndpointReport.objects.filter(kind=KIND, emailed_at__gt=lately)
    if latest := warned.aggregate(at=Max("emailed_at"))["at"]:
        notices.queue(
            f"{KIND}:operators:{latest}",
            None,
            "Some endpoints' time on TLS 1.2 is running out",
            "webhooks/email/tls_1_2_operators.txt",
            endpoints=ending.order_by("tls_1_2_until", "merchant"),
            days=max(WARN_DAYS_BEFORE),
        )
