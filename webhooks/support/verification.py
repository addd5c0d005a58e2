"""Verifying many endpoints, cut into the steps of a job."""

from django.db import transaction
from django.db.models import F

from merchants import audit
from webhooks.contract.outcomes import Outcome
from webhooks.contract.refusals import NotFound
from webhooks.endpoints.targets import target_of
from webhooks.health import pings
from webhooks.keys.unavailable import KeyUnavailable
from webhooks.models import Attempt, BulkJob
from webhooks.models.bulk_job import JobPing
from webhooks.transport.exchange import Target

# These are pinged together, so a step takes about as long as its slowest endpoint.
STEP = 50

Result = JobPing.Result
_DELETED = "The endpoint has been deleted."


def ping_next(job: BulkJob) -> bool:
    """Ping some of the job's endpoints, and say whether any are left.

    Each result commits by itself. After a crash, those with no result are pinged again.
    """
    waiting = job.pings.filter(result=Result.WAITING)
    targets: dict[JobPing, Target] = {}
    for ping in waiting.select_related("endpoint").order_by("id")[:STEP]:
        if ping.endpoint.deleted_at:
            _record(ping, Result.SKIPPED, _DELETED)
            continue
        try:
            targets[ping] = target_of(ping.endpoint)
        except KeyUnavailable as error:
            _record(ping, Result.SKIPPED, f"We could not sign a ping: {error}")
    attempts = pings.ping_all({ping.endpoint: target for ping, target in targets.items()})
    for ping in targets:
        _conclude(audit.Actor.staff(job.requested_by), ping, attempts[ping.endpoint])
    return waiting.exists()


def _conclude(actor: audit.Actor, ping: JobPing, attempt: Attempt) -> None:
    if attempt.outcome == Outcome.INTERRUPTED:
        _record(ping, Result.SKIPPED, "A fault on our side interrupted the ping.")
        return
    try:
        released = pings.conclude(actor, ping.endpoint, attempt)
    except NotFound:
        _record(ping, Result.SKIPPED, _DELETED)
        return
    if attempt.url != ping.endpoint.url:
        _record(ping, Result.SKIPPED, "Its URL changed during the ping.")
    else:
        result = Result.ANSWERED if attempt.ok else Result.FAILED
        _record(ping, result, attempt.readable_error, released)


@transaction.atomic
def _record(ping: JobPing, result: str, error: str | None, released: int = 0) -> None:
    waiting = JobPing.objects.filter(id=ping.id, result=Result.WAITING)
    if waiting.update(result=result, error=error or "", released=released):
        BulkJob.objects.filter(id=ping.job_id).update(
            examined=F("examined") + 1, sent=F("sent") + int(result == Result.ANSWERED)
        )
