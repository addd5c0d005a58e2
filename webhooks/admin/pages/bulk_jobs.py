from typing import Any, ClassVar

from django.contrib import admin
from django.db.models import Case, Count, When
from django.http import HttpRequest

from merchants import audit
from webhooks.admin import selections
from webhooks.admin.actions import Action, Done
from webhooks.admin.records import RecordAdmin
from webhooks.admin.site import desk
from webhooks.models import BulkJob
from webhooks.models.bulk_job import JobPing
from webhooks.reporting import charts
from webhooks.support import explanations, jobs, wording

PINGS_SHOWN = 500


def _pings(job: BulkJob) -> dict[str, Any]:
    """Those that need someone's attention come first."""
    order = (JobPing.Result.FAILED, JobPing.Result.SKIPPED, JobPing.Result.WAITING)
    index = Case(*(When(result=each, then=n) for n, each in enumerate(order)), default=len(order))
    pings = job.pings.select_related("endpoint__merchant").order_by(index, "id")
    results = dict(job.pings.values_list("result").annotate(Count("id")))
    return {"pings": list(pings[:PINGS_SHOWN]), "results": results}


@admin.register(BulkJob, site=desk)
class BulkJobAdmin(RecordAdmin[BulkJob]):
    menu_order = 6
    intro = "Replays, recoveries, verifications and erasures, which are too long for a web request."
    list_display = ("__str__", "state", "queued", "requested_by", "created_at")
    labels: ClassVar = {"__str__": "Job"}
    fields = ("requested_by", "created_at", "finished_at")
    change_form_template = "desk/bulk_job.html"

    def about(self, request: HttpRequest, job: BulkJob) -> dict[str, Any]:
        total = max(job.total or 0, job.examined)
        text = "Not started" if job.total is None else f"{job.examined:,} of {total:,}"
        bar = charts.Bar("Looked at", job.examined, wording.tone_of(job.status) or "warn", text)
        return {
            "progress_chart": charts.ranking([bar], "", top=total),
            "held": [
                (e, n, explanations.of_hold(e)) for e, n in jobs.held_by_endpoint(job).items()
            ],
            "selection": selections.describe(jobs.selection_of(job)),
            **(_pings(job) if job.kind == BulkJob.Kind.VERIFICATION else {}),
        }

    @Action(
        "Stop",
        "desk.resend",
        when=lambda job: not job.finished_at and job.kind != BulkJob.Kind.ERASURE,
        dangerous=True,
    )
    def stop(self, actor: audit.Actor, job: BulkJob) -> Done:
        jobs.stop(actor, job)
        return Done("It has stopped. What it had already queued still goes out.")

    def queued(self, job: BulkJob) -> str:
        return (
            wording.NOTHING
            if job.kind in (BulkJob.Kind.VERIFICATION, BulkJob.Kind.ERASURE)
            else f"{job.sent:,}"
        )
