from typing import Any, ClassVar

from django.contrib import admin
from django.db.models import Case, Count, When
from django.http import HttpRequest
from django.shortcuts import redirect

from merchants import audit
from webhooks.admin import display, selections
from webhooks.admin.actions import Action, Done
from webhooks.admin.records import RecordAdmin
from webhooks.admin.site import desk
from webhooks.models import BulkJob
from webhooks.models.bulk_job import JobPing
from webhooks.reporting import charts
from webhooks.support import explanations, jobs, wording

PINGS_SHOWN = 500


def progress_chart(job: BulkJob, label: str) -> str:
    total = max(job.total or 0, job.examined)
    text = "Not started" if job.total is None else f"{job.examined:,} of {total:,}"
    bar = charts.Bar(label, job.examined, wording.tone_of(job.status) or "warn", text)
    return charts.ranking([bar], "", top=total)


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
    intro = "Replays, recoveries, erasures and other work that is too long for a web request."
    list_display = ("__str__", "state", "queued", "requested_by", "created_at")
    labels: ClassVar = {"__str__": "Job"}
    fields = ("requested_by", "created_at", "finished_at")
    change_form_template = "desk/bulk_job.html"

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **options: Any) -> Any:
        job = self.get_object(request, object_id)
        if job.kind == BulkJob.Kind.WITHDRAWAL:
            return redirect(display.url_of(job.withdrawal))
        return super().change_view(request, object_id, *args, **options)

    def about(self, request: HttpRequest, job: BulkJob) -> dict[str, Any]:
        return {
            "progress_chart": progress_chart(job, "Looked at"),
            "held": [
                (e, n, explanations.of_hold(e)) for e, n in jobs.held_by_endpoint(job).items()
            ],
            "selection": selections.describe(jobs.selection_of(job)),
            **(_pings(job) if job.kind == BulkJob.Kind.VERIFICATION else {}),
        }

    @Action(
        "Stop",
        "desk.resend",
        when=lambda job: not job.finished_at and job.can_be_stopped,
        dangerous=True,
    )
    def stop(self, actor: audit.Actor, job: BulkJob) -> Done:
        jobs.stop(actor, job)
        return Done("It has stopped. What it had already queued still goes out.")

    def queued(self, job: BulkJob) -> str:
        return (
            wording.NOTHING
            if job.kind
            in (BulkJob.Kind.VERIFICATION, BulkJob.Kind.ERASURE, BulkJob.Kind.WITHDRAWAL)
            else f"{job.sent:,}"
        )
