"""The conditions that operators must hear of.

Each is in `ALERTS` or is `STORAGE`, and has a rule of the same name in
`ops/prometheus/alerts.yml` and a section in `docs/alerts.md`. A test keeps the three in step.
"""

from collections.abc import Callable
from datetime import timedelta
from functools import partial

from django.conf import settings
from django.utils import timezone

from webhooks.deliveries import stops
from webhooks.history import retention
from webhooks.inbound import monitoring as inbound
from webhooks.models import Stop, Tally
from webhooks.operations import beat_jobs, service_status, source_alerts, storage
from webhooks.operations.findings import Alert, Findings, stalled
from webhooks.reporting import counters, heartbeats, key_faults

SERVICE_LEVEL = 0.99
SERVICE_LEVEL_SECONDS = 60
SERVICE_LEVEL_WINDOW = timedelta(minutes=10)
OVERDUE = timedelta(minutes=10)
# A stop that lasts this long may have been forgotten.
LONG_STOP = timedelta(minutes=15)
REJECTED_WITHIN = timedelta(hours=1)
COUNTED_WITHIN = timedelta(hours=1)
# A short outage can be over before the watchdog's next look, and is reported all the same.
OUTAGE_ENDED_WITHIN = timedelta(minutes=10)


def _worker_stalled() -> Findings:
    """A worker's heartbeat comes from beat's jobs, so it is not reported while beat has stalled."""
    return {} if stalled(heartbeats.BEAT) else stalled(heartbeats.WORKER)


def _keys_unavailable() -> Findings:
    faults = [f"{fault.reason} (dispatcher {fault.process})" for fault in key_faults.current()]
    return _one(lambda: " ".join(faults))


def _own_outages() -> Findings:
    return {
        str(outage.id): f"{outage.merchants:,} merchants stopped answering at about "
        f"{outage.started_at:%H:%M:%S} UTC."
        + (f" That ended at {outage.ended_at:%H:%M:%S}." if outage.ended_at else "")
        for outage in service_status.recent_outages(OUTAGE_ENDED_WITHIN)
    }


def _reduced_attempts() -> Findings:
    count = counters.recent(Tally.Metric.REDUCED_ATTEMPTS, COUNTED_WITHIN).total()
    return {"": f"Such attempts in the last hour: {count:,}."} if count else {}


def _service_level_missed() -> Findings:
    by_bound = counters.recent(Tally.Metric.FIRST_ATTEMPT_LATENCY, SERVICE_LEVEL_WINDOW)
    late = sum(count for bound, count in by_bound.items() if float(bound) > SERVICE_LEVEL_SECONDS)
    total = by_bound.total()
    if not late or (total - late) / total >= SERVICE_LEVEL:
        return {}
    return {"": f"{late:,} of the last {total:,} first attempts waited for more than a minute."}


def _overdue() -> Findings:
    age = service_status.oldest_due_age()
    if age <= OVERDUE:
        return {}
    return {"": f"A delivery has been due for {age // timedelta(minutes=1):,} minutes."}


def _long_stops() -> Findings:
    old = Stop.objects.in_force().filter(created_at__lte=timezone.now() - LONG_STOP)
    return {
        str(stop.id): f"{stop.created_by} stopped {stop.scope} at {stop.created_at:%H:%M} UTC "
        f"(“{stop.reason}”, id {stop.id}). Deliveries waiting: {count}."
        for stop, count in stops.waiting(old).items()
    }


def _nearing_suspension() -> Findings:
    """A merchant's erasure finds its URLs in stored emails by the ids on the same line."""
    limit = settings.WEBHOOKS_SUSPEND_AFTER_EVENTS
    return {
        str(endpoint.id): f"{endpoint} (id {endpoint.id}, merchant {endpoint.merchant_id}): "
        f"{events} of {limit} events have failed."
        for endpoint, events in service_status.nearing_suspension().items()
    }


def _dead_letters() -> Findings:
    depth = service_status.unreplayed_dead_letters()
    if depth < settings.WEBHOOKS_ALERT_DEAD_LETTERS:
        return {}
    return {"": f"Dead letters that nobody has replayed: {depth:,}."}


def _rejected_publishes() -> Findings:
    count = service_status.rejected_publishes(REJECTED_WITHIN)
    return {"": f"Events refused in the last hour and still waiting: {count}."} if count else {}


def _versions_not_supplied() -> Findings:
    counts = counters.recent(Tally.Metric.VERSION_NOT_SUPPLIED, COUNTED_WITHIN)
    return {
        wanted: f"{wanted} was not supplied. Deliveries in a lower version in the last hour: "
        f"{count:,}."
        for wanted, count in counts.items()
    }


def _versions_missed() -> Findings:
    counts = counters.recent(Tally.Metric.VERSION_MISSED, COUNTED_WITHIN)
    return {
        wanted: f"Neither {wanted} nor a lower version was supplied. Deliveries missed in the last "
        f"hour: {count:,}."
        for wanted, count in counts.items()
    }


def _one(finding: Callable[[], str | None]) -> Findings:
    return {"": sentence} if (sentence := finding()) else {}


# The database cannot keep this one's incident or email, so `storage_alarm` reports it.
STORAGE = Alert(
    "WebhooksDatabaseNotWritable",
    "The database cannot store events",
    partial(_one, storage.fault),
    "Publishers get 503 and nothing that was accepted is lost. Give the database room, or bring it "
    "back. The service then carries on by itself.",
)

ALERTS = (
    Alert(
        "WebhooksDispatcherStalled",
        "No dispatcher is running",
        partial(stalled, heartbeats.DISPATCHER),
        "Events are accepted, but nothing is sent. Read the dispatcher's log and restart it.",
    ),
    Alert(
        "WebhooksBeatStalled",
        "Beat has stalled",
        partial(stalled, heartbeats.BEAT),
        "Webhooks still go out, but nothing is suspended or pruned. Check Redis, then beat.",
    ),
    Alert(
        "WebhooksWorkerStalled",
        "No worker is running jobs",
        _worker_stalled,
        "Publish tasks and recurring jobs wait in Redis. Read the worker's log and restart it.",
    ),
    *source_alerts.ALERTS,
    Alert(
        "WebhooksJobStopped",
        "A recurring job is not running",
        beat_jobs.stopped,
        "Resume it or restore its pace under Beat jobs in admin. The release step puts back a job "
        "that was deleted.",
    ),
    Alert(
        "WebhooksPartitionsBehind",
        "A day's partitions could not be made or dropped",
        retention.partition_faults,
        "Nothing is lost, but pruning falls behind and the disk fills. The worker's log has "
        "PostgreSQL's reason. Once that is put right, the job catches up by itself.",
    ),
    Alert(
        "WebhooksOwnOutage",
        "An outage of ours keeps webhooks from merchants",
        _own_outages,
        "So many went silent at once that the fault is probably ours. Check our outbound network, "
        "DNS and egress proxy. No attempt is used meanwhile, and sending catches up by itself.",
        immediate=True,
    ),
    Alert(
        "WebhooksAttemptsReduced",
        "The database refused the details of an attempt",
        _reduced_attempts,
        "Each outcome was recorded, without the response. The dispatcher's log names the delivery "
        "and the database's reason.",
    ),
    Alert(
        "WebhooksKeysUnavailable",
        "Vault or an encryption key is unavailable",
        _keys_unavailable,
        "Deliveries whose keys are not in memory wait, and use up no attempt. Unseal Vault, or put "
        "right the login or key that is named. Sending then resumes by itself.",
    ),
    Alert(
        "WebhooksServiceLevelMissed",
        "First attempts are late",
        _service_level_missed,
        "If one endpoint has the backlog, it is slow or at its rate limit. If many do, add a "
        "dispatcher or look at the database's load.",
    ),
    Alert(
        "WebhooksDeliveriesOverdue",
        "Deliveries are overdue",
        _overdue,
        "This is expected while a large recovery drains. Otherwise read the dispatcher's log.",
    ),
    Alert(
        "WebhooksStopInForce",
        "A stop has been in force for 15 minutes",
        _long_stops,
        "Merchants are not told of the payments that it covers. Withdraw the events that are "
        "wrong, then lift it under Stops in admin.",
        immediate=True,
    ),
    Alert(
        "WebhooksEndpointNearingSuspension",
        "An endpoint is nearing suspension",
        _nearing_suspension,
        "Its page in admin shows the errors. It is paused first and recovers by itself if it "
        "answers soon, so there may be time to tell the merchant.",
    ),
    Alert(
        "WebhooksDeadLetters",
        "Dead letters are piling up",
        _dead_letters,
        "Find the endpoints under Dead letters in admin, and replay once they are fixed.",
    ),
    Alert(
        "WebhooksPublishesRejected",
        "Published events were rejected",
        _rejected_publishes,
        "Their publisher has not been told. Each reason is under Rejected publishes in admin; fix "
        "it, then replay or dismiss them.",
    ),
    Alert(
        "WebhooksVersionNotSupplied",
        "Endpoints got a lower version than their own",
        _versions_not_supplied,
        "A publisher leaves out a version that endpoints are on. Have it add that to `versions`.",
    ),
    Alert(
        "WebhooksVersionMissed",
        "Endpoints missed events for lack of a version",
        _versions_missed,
        "Have the publisher publish those events again, with the same `idempotency_key` and every "
        "version. Each then goes to the endpoints that missed it.",
    ),
    Alert(
        "WebhooksInboundRejectionsRising",
        "More inbound webhooks are being rejected",
        partial(_one, inbound.rise_in_rejections),
        "If the provider's real events have stopped too, check its key and our clock. If they "
        "still arrive, someone else is sending these, to no effect.",
    ),
    Alert(
        "WebhooksInboundFailing",
        "Inbound webhooks are failing on our side",
        partial(_one, inbound.failures),
        "The web log has the cause. Fix it before the provider stops retrying.",
    ),
    Alert(
        "WebhooksInboundUnfit",
        "Inbound webhooks do not fit their rule",
        partial(_one, inbound.awaiting_a_fix),
        "The provider will not send them again. Correct the rule or add the merchant, then run "
        "each again under Receipts in admin.",
    ),
    Alert(
        "WebhooksInboundUnknownVersion",
        "An inbound signature has an unknown version",
        partial(_one, inbound.unknown_versions),
        "The web log names the version. Ask the provider if it is changing how it signs.",
    ),
    Alert(
        "WebhooksInboundAwaitingReview",
        "Late inbound webhooks are waiting for review",
        partial(_one, inbound.awaiting_review),
        "The provider will not send them again, and their rules have not run. Approve or reject "
        "each under Receipts in admin.",
    ),
)
