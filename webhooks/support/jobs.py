"""Bulk jobs. Each step commits with the job's progress, so any worker can take the next one,
and a crash neither loses nor repeats any work.
"""

import logging
import time
from contextlib import suppress
from datetime import datetime
from typing import Any

import msgspec
from django import db
from django.db import transaction
from django.db.models import Count, QuerySet
from django.utils import timezone

from merchants import audit
from webhooks.contract.refusals import Conflict, Refusal
from webhooks.history import dead_letters, delivery_log, replay
from webhooks.history.selections import Selection
from webhooks.inbound import reruns
from webhooks.keys.unavailable import KeyUnavailable
from webhooks.messaging import wakeups
from webhooks.models import BulkJob, Delivery, Endpoint
from webhooks.models.bulk_job import JobPing
from webhooks.support import (
    erasure,
    job_leases,
    recovery,
    rejected_publishes,
    verification,
    withdrawal_job,
    withdrawals,
)

TASK = wakeups.BULK_JOBS
# Then the task starts itself again, so that other work gets a turn and a worker can shut down.
TURN_SECONDS = 5

Kind, Status = BulkJob.Kind, BulkJob.Status
_WORK = {
    Kind.DEAD_LETTERS.value: dead_letters,
    Kind.REJECTED_PUBLISHES.value: rejected_publishes,
    Kind.RECOVERY.value: recovery,
    Kind.RECEIPTS.value: reruns,
    Kind.ERASURE.value: erasure,
}

logger = logging.getLogger(__name__)


@transaction.atomic
def start(actor: audit.Actor, kind: str, selection: Selection, **fields: object) -> BulkJob:
    fixed = stored(selection)
    job = BulkJob.objects.create(kind=kind, selection=fixed, requested_by=actor.name, **fields)
    target = selection.endpoint or _target(job)
    audit.record(actor, f"{kind}.started", target, selection.merchant, job=job.id, **fixed)
    wakeups.after_commit(TASK)
    return job


def recover(
    actor: audit.Actor,
    endpoint: Endpoint,
    since: datetime,
    until: datetime | None,
    type: str | None,
    counted_at: datetime | None = None,
) -> BulkJob:
    replay.check_recovery(endpoint, since, until, type)
    selection = Selection(
        endpoint.merchant_id, endpoint.id, type, since=since, until=until, counted_at=counted_at
    )
    return start(actor, Kind.RECOVERY, selection)


@transaction.atomic
def verify(actor: audit.Actor, endpoints: QuerySet[Endpoint]) -> BulkJob:
    ids = list(endpoints.order_by("created_at").values_list("id", flat=True))
    job = start(actor, Kind.VERIFICATION, Selection(), total=len(ids))
    JobPing.objects.bulk_create((JobPing(job=job, endpoint_id=id) for id in ids), batch_size=1000)
    return job


@transaction.atomic
def stop(actor: audit.Actor, job: BulkJob) -> None:
    """What it has queued so far still goes out."""
    if not job.can_be_stopped:
        raise Conflict("An erasure or a withdrawal cannot be stopped.")
    unfinished = BulkJob.objects.filter(id=job.id, finished_at=None)
    if not unfinished.update(status=Status.STOPPED, finished_at=timezone.now()):
        raise Conflict("This job has already ended.")
    audit.record(actor, f"{job.kind}.stopped", _target(job), None)


def stored(selection: Selection) -> dict[str, Any]:
    """The selection, ended at this moment, so that a job never picks up its own failed replays."""
    now = timezone.now()
    until = min(selection.until or now, now)
    return dict(msgspec.to_builtins(msgspec.structs.replace(selection, until=until)))


def selection_of(job: BulkJob) -> Selection:
    return msgspec.convert(job.selection, Selection)


def held_by_endpoint(job: BulkJob) -> dict[Endpoint, int]:
    """The replays that were queued in the job's time and scope, and that are held."""
    if job.kind not in (Kind.DEAD_LETTERS, Kind.RECOVERY) or not job.sent:
        return {}
    held = Delivery.objects.filter(
        delivery_log.made_between(job.created_at, job.finished_at),
        status=Delivery.Status.HELD,
        trigger=Delivery.Trigger.RECOVERY,
    )
    if (selection := selection_of(job)).merchant or selection.endpoint:
        held = held.filter(endpoint__in=delivery_log.endpoint_ids(selection))
    counts = dict(held.values_list("endpoint").annotate(count=Count("*")))
    endpoints = (
        Endpoint.objects.filter(id__in=counts).select_related("state").order_by("created_at")
    )
    return {endpoint: counts[endpoint.id] for endpoint in endpoints}


def run() -> None:
    """Take steps of the open jobs in turn, so that a short job does not wait for a long one."""
    deadline = time.monotonic() + TURN_SECONDS
    waiting_for_keys = set[int]()
    while job := job_leases.take(passing_over=waiting_for_keys):
        try:
            _step(job)
        except KeyUnavailable as error:
            logger.warning("Bulk job %d waits for a key: %s", job.id, error)
            waiting_for_keys.add(job.id)
        if time.monotonic() >= deadline:
            wakeups.send(TASK)
            return


def _step(job: BulkJob) -> None:
    try:
        if job.kind == Kind.VERIFICATION:
            _verify_some(job)
        elif job.kind == Kind.WITHDRAWAL:
            _withdraw_some(job)
        else:
            _replay_some(job)
    except (db.OperationalError, db.InterfaceError, KeyUnavailable):
        # Beat starts the task again. If the database is still away, the lease expires by itself.
        with suppress(db.Error):
            _release(job)
        raise
    except Refusal as refusal:
        _release(job, Status.FAILED, error=str(refusal))
    except Exception:
        logger.exception("Bulk job %d failed", job.id)
        _release(job, Status.FAILED, error="A fault on our side stopped it.")


def _verify_some(job: BulkJob) -> None:
    """Pings wait for the network, so this step has no transaction around it."""
    more = verification.ping_next(job)
    _release(job, Status.RUNNING if more else Status.FINISHED)


def _withdraw_some(job: BulkJob) -> None:
    """This step can wait for publishers, so it has no transaction around it either."""
    withdrawal = job.withdrawal
    if cursor := withdrawal_job.run_step(withdrawal, job.cursor):
        # Wrong events may be going out meanwhile, so its first round goes ahead of other jobs.
        turn = 0 if withdrawal_job.is_first_round(cursor) else job.turn
        _release(job, Status.RUNNING, cursor=cursor, turn=turn)
        return
    with transaction.atomic():
        # Events may have committed late, or another withdrawal may have taken some.
        if _release(job, Status.FINISHED, total=job.examined):
            done = {"events": job.examined, "cancelled": withdrawal.cancelled}
            withdrawals.record(audit.SYSTEM, "finished", withdrawal, **done)
            # At ordered endpoints, this frees the events that waited behind the withdrawn ones.
            wakeups.after_commit(wakeups.RECONCILE)


def _replay_some(job: BulkJob) -> None:
    work, selection = _WORK[job.kind], selection_of(job)
    if job.total is None:
        _release(job, Status.RUNNING, total=work.matching(selection).count())
        return
    with transaction.atomic():
        step = work.run_step(selection, job.cursor)
        status = Status.RUNNING if step.examined or step.cursor else Status.FINISHED
        counts = {
            "examined": job.examined + step.examined,
            "sent": job.sent + step.sent,
            "withdrawn": job.withdrawn + step.withdrawn,
        }
        if not _release(job, status, cursor=step.cursor, **counts):
            transaction.set_rollback(True)


def _release(job: BulkJob, status: str | None = None, **progress: object) -> bool:
    """End the lease and save the progress. Returns False if the job is no longer this worker's."""
    ended = timezone.now() if status in (Status.FINISHED, Status.FAILED) else None
    changes = {"status": status or job.status, "finished_at": ended, **progress}
    return bool(job_leases.held(job).update(leased_until=None, **changes))


def _target(job: BulkJob) -> str:
    return f"job {job.id}"
