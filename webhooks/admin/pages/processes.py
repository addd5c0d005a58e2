from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from webhooks.admin.records import RecordAdmin
from webhooks.admin.site import desk
from webhooks.models import Heartbeat
from webhooks.reporting import heartbeats
from webhooks.support import wording


@admin.register(Heartbeat, site=desk)
class ProcessAdmin(RecordAdmin[Heartbeat]):
    section = "Platform"
    menu_order = 9
    title = "Processes"
    intro = (
        "Dispatchers send webhooks, workers run jobs, and beat starts the recurring ones. "
        "One that was killed stays here for an hour."
    )
    newest_by = "seen_at"
    list_display = fields = ("process", "role", "state", "seen_at")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Heartbeat]:
        return Heartbeat.objects.filter(stopped=False)

    def state(self, heartbeat: Heartbeat) -> str:
        alive = heartbeats.alive().filter(id=heartbeat.id).exists()
        return wording.badge("Alive", "good") if alive else wording.badge("Silent", "warn")
