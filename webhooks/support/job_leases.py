"""Which bulk job a worker takes its next step of.

Merchants can start jobs too, so no one's jobs may crowd out other jobs or the worker's other
tasks. Jobs take turns, all of one merchant's share a turn, and only a few run at once. A worker
holds a lease on a job for one step. If the worker dies, the lease expires by itself.
"""

from collections.abc import Collection
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from webhooks.models import BulkJob

LEASE = timedelta(minutes=2)
MOST_AT_ONCE = 2


@transaction.atomic
def take(passing_over: Collection[int] = ()) -> BulkJob | None:
    """Lease the job whose turn it is, unless none may run now."""
    unfinished = BulkJob.objects.filter(finished_at=None).order_by("id")
    jobs = list(unfinished.select_for_update(no_key=True))
    now = timezone.now()
    leased = {job.id for job in jobs if job.leased_until and job.leased_until > now}
    # Only the oldest of each merchant's jobs can run. Each job of staff stands alone.
    able = [job for job in jobs if job.id not in passing_over]
    oldest = {job.merchant_id or job.id: job for job in reversed(able)}
    ready = [job for job in oldest.values() if job.id not in leased]
    if not ready or len(leased) >= MOST_AT_ONCE:
        return None
    chosen = min(ready, key=lambda job: (job.turn, job.id))
    chosen.turn, chosen.leased_until = max(job.turn for job in jobs) + 1, now + LEASE
    chosen.save(update_fields=["turn", "leased_until"])
    return chosen


def held(job: BulkJob) -> QuerySet[BulkJob]:
    """The job's row, or no row if it has been stopped or taken over since `take` returned it."""
    return BulkJob.objects.filter(id=job.id, leased_until=job.leased_until, finished_at=None)
