"""The recurring jobs. Staff can pause one or change its pace, but not what it runs: with a free
choice of task and arguments, anyone with this page could publish a payment.
"""

from typing import ClassVar

from django import forms
from django.contrib import admin
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django_celery_beat.models import PeriodicTask

from merchants import audit
from webhooks.admin import display
from webhooks.admin.actions import Action, Done
from webhooks.admin.records import RecordAdmin
from webhooks.admin.site import desk
from webhooks.forms.editing import Editing
from webhooks.operations import beat_jobs
from webhooks.support import wording

PERMISSION = "django_celery_beat.change_periodictask"


class Pace(Editing, forms.Form):
    seconds = forms.IntegerField(label="Seconds between runs", min_value=1, max_value=86_400)


@admin.register(PeriodicTask, site=desk)
class BeatJobAdmin(RecordAdmin[PeriodicTask]):
    section = "Administration"
    menu_order = 3
    title = "Beat jobs"
    intro = "The recurring jobs. Beat saves the time of each one's last run every three minutes."
    list_display = ("job", "state", "pace", "last_run_at")
    labels: ClassVar = {"task": "Task", "last_run_at": "Last run"}
    logged_as = "name"
    fields = ("task", "state", "pace", "last_run_at")

    def get_queryset(self, request: HttpRequest) -> QuerySet[PeriodicTask]:
        jobs: QuerySet[PeriodicTask] = PeriodicTask.objects.select_related("interval")
        return jobs

    def heading(self, job: PeriodicTask) -> str:
        return str(job.name)

    @Action(
        "Change the pace",
        PERMISSION,
        form=Pace,
        initial=lambda job: {"seconds": job.interval and int(job.interval.schedule.seconds)},
        question="How often should it run?",
    )
    def set_pace(self, actor: audit.Actor, job: PeriodicTask, seconds: int) -> Done:
        _change(actor, job, "interval", beat_jobs.every(seconds))
        return Done(f"It now runs {job.interval}.")

    @Action("Resume", PERMISSION, when=lambda job: not job.enabled)
    def resume(self, actor: audit.Actor, job: PeriodicTask) -> Done:
        _change(actor, job, "enabled", value=True)
        return Done("It runs again.")

    @Action(
        "Pause",
        PERMISSION,
        when=lambda job: job.enabled,
        question="Its work waits until someone resumes it here. Operators are alerted.",
        dangerous=True,
    )
    def pause(self, actor: audit.Actor, job: PeriodicTask) -> Done:
        _change(actor, job, "enabled", value=False)
        return Done("It is paused.")

    def job(self, job: PeriodicTask) -> str:
        return display.link(job, job.name)

    def state(self, job: PeriodicTask) -> str:
        return wording.badge("On", "good") if job.enabled else wording.badge("Paused", "warn")

    def pace(self, job: PeriodicTask) -> str:
        return str(job.scheduler).capitalize()


@transaction.atomic
def _change(actor: audit.Actor, job: PeriodicTask, field: str, value: object) -> None:
    # Saving writes every field, so it must start from the row as it is now.
    job.refresh_from_db(from_queryset=PeriodicTask.objects.select_for_update(no_key=True))
    change = {field: {"from": str(getattr(job, field)), "to": str(value)}}
    setattr(job, field, value)
    job.save()
    audit.record(actor, "beat_job.updated", job.name, None, **change)
