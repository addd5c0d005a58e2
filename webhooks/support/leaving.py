"""Deleting a merchant. Its keys and deliveries end at once, and a job erases its data."""

import uuid
from datetime import timedelta

from django.apps import apps
from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from merchants import api_keys, audit
from merchants.models import PLATFORM, AuditEntry, Merchant
from webhooks import endpoints
from webhooks.contract.refusals import NotFound
from webhooks.history.selections import Selection
from webhooks.models import BulkJob, Endpoint, Event, finding
from webhooks.support import erasure, jobs, parenting

NAME = "Deleted merchant"
# For this long we look for events that were still being committed when the job ended.
WATCHED = timedelta(days=7)
# Everything else is written in short transactions, so we look for that only this long.
STRAGGLERS = timedelta(hours=1)

Kind, Status = BulkJob.Kind, BulkJob.Status


@transaction.atomic
def delete(actor: audit.Actor, merchant_id: str) -> BulkJob:
    """Doing it again returns the same job."""
    parenting.lock()
    merchants = Merchant.objects.filter(id=merchant_id).exclude(id=PLATFORM)
    merchant = finding.by_id(merchants.select_for_update(no_key=True), merchant_id, "merchant")
    if merchant.deleted_at:
        return job_of(merchant_id)
    parenting.set_parent(actor, merchant, None)
    parenting.release_children(actor, merchant)
    now = timezone.now()
    merchants.update(deleted_at=now, name=NAME, email="", notice_addresses=[])
    merchant.notices.all().delete()
    apps.get_model("portal.Visit").objects.filter(merchant=merchant).delete()
    for key in merchant.keys.all():
        api_keys.revoke(actor, key)
    for endpoint in Endpoint.objects.existing().filter(merchant=merchant).order_by("id"):
        endpoints.delete(actor, endpoint)
    # After its endpoints, which is the order in which a job's step locks them.
    unfinished = BulkJob.objects.filter(merchant=merchant, finished_at=None)
    unfinished.update(status=Status.STOPPED, finished_at=now)
    audit.record(actor, "merchant.deleted", merchant.id, merchant.id)
    return _start(actor, merchant)


def job_of(merchant_id: str) -> BulkJob:
    job = BulkJob.objects.filter(merchant=merchant_id, kind=Kind.ERASURE).order_by("id").last()
    if job is None:
        raise NotFound(f"No merchant {merchant_id!r} has been deleted.")
    return job


def resume_erasures() -> None:
    """Start again where a job failed, and erase what was committed after one had ended."""
    lately = Q(status=Status.FINISHED, finished_at__gt=timezone.now() - STRAGGLERS)
    ended = BulkJob.objects.filter(lately, kind=Kind.ERASURE)
    for merchant in Merchant.objects.filter(id__in=ended.values("merchant")):
        erasure.erase_stragglers(merchant)
    earlier = BulkJob.objects.filter(merchant=OuterRef("id"), kind=Kind.ERASURE)
    idle = Merchant.objects.filter(
        ~Exists(earlier.filter(finished_at=None)), deleted_at__isnull=False
    )
    # An earlier release's job left no such entry, and erased less than one does now.
    erased = AuditEntry.objects.filter(merchant=OuterRef("id"), action=erasure.ERASED)
    unfinished = set(idle.filter(~Exists(erased)))
    for merchant in idle.filter(deleted_at__gt=timezone.now() - WATCHED):
        if Event.objects.filter(merchant=merchant).order_by("accepted_at").values("id").first():
            unfinished.add(merchant)
    for merchant in unfinished:
        _start(audit.SYSTEM, merchant)


def _start(actor: audit.Actor, merchant: Merchant) -> BulkJob:
    selection = Selection(merchant.id)
    return jobs.start(actor, Kind.ERASURE, selection, merchant=merchant, public_id=uuid.uuid4())
