"""How the whole service is doing. Every figure links to its rows."""

from collections import Counter
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple

from django.conf import settings
from django.http import HttpRequest
from django.utils import timezone

from webhooks.admin.display import list_url
from webhooks.admin.models import DeadLetter
from webhooks.history import delivery_log
from webhooks.history.dead_letters import count_unreplayed
from webhooks.history.paging import Window
from webhooks.history.selections import Selection
from webhooks.inbound.models import Receipt
from webhooks.models import Attempt, Delivery, Endpoint, Heartbeat, Notice, Outage, RejectedPublish
from webhooks.models.attempt_count import period_of
from webhooks.operations import alerts, beat_jobs, service_status
from webhooks.reporting import key_faults, trends, unread_sources
from webhooks.reporting.capped_counts import MOST_COUNTED, CappedCount
from webhooks.reporting.heartbeats import BEAT, DISPATCHER, KAFKA, OUTBOX, WORKER
from webhooks.support import health_charts, wording

PERMISSIONS = ("webhooks.view_delivery", "webhooks.view_endpoint")
LISTED = 6
# The service level is a first attempt within a minute.
LATE = timedelta(minutes=1)
# An email that reached nobody has a line on the page for this long.
UNSENT_WITHIN = timedelta(days=1)

Status = Delivery.Status
SUSPENDED = Endpoint.Status.SUSPENDED_UNHEALTHY

_WITHOUT = {
    DISPATCHER: "No dispatcher is running, so nothing is being sent. Nothing is lost.",
    WORKER: "No worker is running, so replays, emails and enqueued events wait.",
    BEAT: "Beat is not running, so suspensions and pruning wait.",
    KAFKA: "No Kafka consumer is running, so records wait in Kafka.",
    OUTBOX: "No outbox reader is running, so events wait in their publishers' databases.",
}
# These alerts get a line on the page, because none of its figures would show them.
_SHOWN_AS_LINES = ("WebhooksVersionMissed", "WebhooksAttemptsReduced")
# The setting for lack of which an email has each of these outcomes.
_UNSENT_WITHOUT = {
    Notice.Outcome.NO_ADDRESS: "WEBHOOKS_OPS_EMAILS",
    Notice.Outcome.NO_MAIL_SERVER: "EMAIL_URL",
}
# Receipts that wait for a person, with the label and tone of their figure.
_INBOUND = {
    Receipt.Outcome.IN_REVIEW: ("In review", "warn"),
    Receipt.Outcome.UNFIT: ("Did not fit", "bad"),
}


class Tile(NamedTuple):
    label: str
    figure: object
    note: str
    url: str
    tone: str


def context(request: HttpRequest) -> dict[str, Any]:
    span = health_charts.chosen(request, trends.SERVICE_SPANS)
    trend = trends.of_service(span)
    suspended = Endpoint.objects.filter(status=SUSPENDED).select_related("merchant")
    roles = service_status.heartbeats().values()
    faults = sorted({fault.reason for fault in key_faults.current()})
    since = f"{trend.times[0]:%Y-%m-%d %H:%M}"
    failed_url = partial(list_url, Attempt, since=since)
    return health_charts.attempts(trend, _delivered(trend), _failures(trend), failed_url) | {
        "title": "Overview",
        "tiles": _tiles() + _inbound_tiles(request),
        "roles": roles,
        "warnings": [_WITHOUT[role.name] for role in roles if not role.alive]
        + faults
        + _other_warnings(),
        "key_service": "Vault" if settings.WEBHOOKS_KEY_SERVICE == "vault" else "Key ring",
        "key_faults": faults,
        # Only dispatchers report on the keys.
        "keys_watched": any(role.alive for role in roles if role.name == DISPATCHER),
        "spans": trends.SERVICE_SPANS,
        "span": span,
        "delivered_url": list_url(Delivery, delivered_since=since),
        "failed_url": failed_url(),
        "processes_url": list_url(Heartbeat),
        "failing_url": list_url(Endpoint, failing="yes"),
        "worst": trends.worst_endpoints(period_of(timezone.now() - timedelta(hours=1)), LISTED),
        "suspended": suspended.order_by("-suspended_at")[:LISTED],
        "suspended_url": list_url(Endpoint, status=SUSPENDED),
    }


def _delivered(trend: trends.Trend) -> int:
    """The linked list's own total. Only past its cap does the chart's roll-up stand in for it."""
    count = Window(0).total(delivery_log.delivered_since(trend.times[0]), "settled_at")
    return max(sum(trend.delivered), count.value) if count.capped else count.value


def _failures(trend: trends.Trend) -> Counter[str]:
    """Likewise. The roll-up also has attempts that were given back or erased."""
    failed = Window(0, since=trend.times[0]).narrow(delivery_log.failed_attempts(), "finished_at")
    outcomes = Counter(failed.values_list("outcome", flat=True)[: MOST_COUNTED + 1])
    return trend.failures if outcomes.total() > MOST_COUNTED else outcomes


def _other_warnings() -> list[str]:
    warnings = [*alerts.STORAGE.find().values(), *beat_jobs.stopped().values()]
    warnings += unread_sources.current(unread_sources.Kind.OUTBOX).values()
    if outage := Outage.objects.current():
        warnings.append(
            f"Most merchants have not answered since {outage.started_at:%H:%M} UTC, so the fault "
            "is probably in our own network. Nothing is lost, and nobody is suspended for it."
        )
    # The demo has no mail server on purpose.
    if not settings.WEBHOOKS_DEMO:
        warnings += _unsent_emails()
    return warnings + [
        f"{alert.summary}."
        for alert in alerts.ALERTS
        if alert.name in _SHOWN_AS_LINES and alert.find()
    ]


def _unsent_emails() -> list[str]:
    recent = Notice.objects.filter(created_at__gte=timezone.now() - UNSENT_WITHIN)
    return [
        f"In the last day, {wording.counted(count, 'email')} went to nobody, for lack of {setting}."
        for outcome, setting in _UNSENT_WITHOUT.items()
        if (count := recent.filter(outcome=outcome).count())
    ]


def _tiles() -> list[Tile]:
    backlog, overdue, held = (
        service_status.pending(),
        service_status.oldest_due_age(),
        service_status.held(),
    )
    unreplayed = count_unreplayed(Selection())
    suspended, rejected = service_status.suspended_endpoints(), service_status.rejected_publishes()
    paused = service_status.paused_endpoints()
    dead = service_status.dead_letters()
    pending_url = list_url(Delivery, status=Status.PENDING)
    return [
        Tile("Backlog", backlog, "due or to be retried", pending_url, ""),
        Tile(
            "Oldest due",
            wording.span(overdue),
            "behind its time",
            pending_url,
            "bad" if overdue > LATE else "",
        ),
        Tile(
            "Held",
            held,
            "endpoint not active",
            list_url(Delivery, status=Status.HELD),
            "warn" if held else "",
        ),
        Tile(
            "Dead letters",
            dead,
            f"{unreplayed} not replayed",
            list_url(DeadLetter),
            "bad" if unreplayed else "",
        ),
        Tile(
            "Paused",
            f"{paused:,}",
            "endpoint" if paused == 1 else "endpoints",
            list_url(Endpoint, status="PAUSED"),
            "warn" if paused else "",
        ),
        Tile(
            "Suspended",
            f"{suspended:,}",
            "endpoint" if suspended == 1 else "endpoints",
            list_url(Endpoint, status=SUSPENDED),
            "bad" if suspended else "",
        ),
        Tile(
            "Rejected",
            rejected,
            "publishes",
            list_url(RejectedPublish),
            "warn" if rejected else "",
        ),
    ]


def _inbound_tiles(request: HttpRequest) -> list[Tile]:
    """Shown only while something waits, since many deployments have no provider."""
    if not request.user.has_perm("inbound.view_receipt"):
        return []
    tiles = []
    for outcome, (label, tone) in _INBOUND.items():
        if figure := CappedCount.of(Receipt.objects.filter(outcome=outcome)):
            tiles.append(Tile(label, figure, "inbound", list_url(Receipt, outcome=outcome), tone))
    return tiles
