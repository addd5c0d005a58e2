"""A merchant's own recovery: done in the request if it is small, and otherwise by a job."""

import uuid
from dataclasses import dataclass
from datetime import datetime

import msgspec
from django.db import transaction
from django.db.models import QuerySet

from merchants import audit
from merchants.models import Merchant
from webhooks.contract.refusals import Busy, NotFound
from webhooks.history import replay
from webhooks.history.selections import Selection
from webhooks.http import slow_calls
from webhooks.models import BulkJob, Endpoint
from webhooks.support import jobs, recovery

# Counted over all the events in the range, since each has to be examined whether missed or not.
MOST_AT_ONCE = 10_000
MOST_OPEN_JOBS = 20


@dataclass(frozen=True)
class Recovery:
    deliveries: int
    # The events that it skipped because the platform has withdrawn them.
    withdrawn: int
    job: BulkJob | None = None


def recover(
    actor: audit.Actor,
    endpoint: Endpoint,
    since: datetime,
    until: datetime | None = None,
    type: str | None = None,
    counted_at: datetime | None = None,
) -> Recovery:
    replay.check_recovery(endpoint, since, until, type)
    selection = Selection(
        endpoint.merchant_id, endpoint.id, type, since=since, until=until, counted_at=counted_at
    )
    if recovery.matching(selection)[MOST_AT_ONCE:].exists():
        job = _job_for(actor, endpoint.merchant_id, selection)
        return Recovery(job.sent, job.withdrawn, job)
    with slow_calls.admit(endpoint.merchant_id):
        deliveries = replay.recover(actor, endpoint, since, until, type, counted_at)
        return Recovery(deliveries, replay.count_withdrawn(endpoint, recovery.matching(selection)))


def find_job(merchant_id: str, job_id: uuid.UUID) -> BulkJob:
    try:
        return BulkJob.objects.get(merchant=merchant_id, public_id=job_id)
    except BulkJob.DoesNotExist:
        raise NotFound(f"There is no job {job_id}.") from None


def open_jobs(endpoint: Endpoint) -> QuerySet[BulkJob]:
    return _unfinished(endpoint.merchant_id).filter(selection__endpoint=str(endpoint.id))


@transaction.atomic
def _job_for(actor: audit.Actor, merchant_id: str, selection: Selection) -> BulkJob:
    """A repeat joins the same request's job, but only if that job has examined no event yet.

    One that has begun would not go back for the deliveries that have died behind it.
    """
    # The lock makes two calls at once see each other's job.
    merchant = Merchant.objects.select_for_update(no_key=True).get(id=merchant_id)
    unfinished = list(_unfinished(merchant_id).select_for_update(no_key=True))
    wanted = jobs.stored(selection)
    for job in unfinished:
        if not job.examined and not job.leased_until and _repeats(wanted, job):
            job.selection, job.total = wanted, None
            job.save(update_fields=["selection", "total"])
            return job
    if len(unfinished) >= MOST_OPEN_JOBS:
        raise Busy(f"{MOST_OPEN_JOBS} of your recoveries are unfinished. Wait for one to end.")
    return jobs.start(
        actor, BulkJob.Kind.RECOVERY, selection, merchant=merchant, public_id=uuid.uuid4()
    )


def _repeats(wanted: dict[str, object], job: BulkJob) -> bool:
    """Whether it is the job's selection again, with the same end or a later one."""
    new, old = msgspec.convert(wanted, Selection), jobs.selection_of(job)
    ends_no_sooner = bool(new.until and old.until and new.until >= old.until)
    return (
        ends_no_sooner
        and msgspec.structs.replace(new, until=old.until, counted_at=old.counted_at) == old
    )


def _unfinished(merchant_id: str) -> QuerySet[BulkJob]:
    return BulkJob.objects.filter(merchant=merchant_id, finished_at=None).order_by("id")
