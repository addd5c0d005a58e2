from django.contrib import admin

from webhooks.admin import display
from webhooks.admin.records import RecordAdmin
from webhooks.admin.site import desk
from webhooks.models import Heartbeat
from webhooks.reporting import heartbeats


@admin.register(Heartbeat, site=desk)
class ProcessAdmin(RecordAdmin[Heartbeat]):
    section = "Platform"
    menu_order = 9
    title = "Processes"
    intro = (
        "Dispatchers send webhooks, workers run jobs, and beat starts the recurring ones. "
        "A process that has been replaced stays here for an hour."
    )
    newest_by = "seen_at"
    list_display = fields = ("process", "role", "state", "seen_at")

    @admin.display(description="Status")
    def state(self, heartbeat: Heartbeat) -> str:
        alive = heartbeats.alive().filter(id=heartbeat.id).exists()
        return display.badge("Alive", "good") if alive else display.badge("Silent", "warn")
