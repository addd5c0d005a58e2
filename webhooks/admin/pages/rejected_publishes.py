from collections.abc import Sequence
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from merchants import audit
from webhooks.admin import changes, display, fields, payloads
from webhooks.admin.actions import Action, Done
from webhooks.admin.replayable import ReplayableAdmin, selection_of
from webhooks.admin.site import desk
from webhooks.models import BulkJob, Event, RejectedPublish
from webhooks.operations.vitals import CEILING
from webhooks.support import rejected_publishes
from webhooks.support.selections import Selection
from webhooks.support.wording import capped

PERMISSION = "desk.replay_rejected"


class RejectedFilters(fields.Filters):
    reason = fields.Line("Reason contains")
    since = fields.Moment("From")
    until = fields.Moment("Until", end=True)
    show = fields.OneOf("Show", [("all", "All")], "Not replayed")


@admin.register(RejectedPublish, site=desk)
class RejectedPublishAdmin(ReplayableAdmin[RejectedPublish]):
    section = "Platform"
    place = 1
    intro = (
        "Events that a platform service enqueued as tasks and that we refused. No merchant has "
        "them. Replay them once the cause, such as an unknown merchant, is gone."
    )
    newest_by = "created_at"
    filters = RejectedFilters
    list_display = ("task", "reason", "replayed", "rejected")
    fields = ("reason", "merchant", "task_id", "position", "rejected", "replayed", "arguments")
    template = "desk/rejected_publish.html"
    payload_fields = ("arguments",)
    job_kind = BulkJob.Kind.REJECTED_PUBLISHES
    replay_permission = PERMISSION
    csv_header = ("task_id", "position", "rejected_at", "reason", "replayed_as", "payload")

    def matching(self, request: HttpRequest, wanted: dict[str, Any]) -> QuerySet[RejectedPublish]:
        return rejected_publishes.matching(selection_of(wanted), replayed_too="show" in wanted)

    def heading(self, rejected: RejectedPublish) -> str:
        return f"Rejected publish of {display.name_of(rejected)}"

    def about(self, request: HttpRequest, rejected: RejectedPublish) -> dict[str, Any]:
        return changes.of(request, rejected)

    def to_replay(self, selection: Selection) -> dict[str, Any]:
        found = rejected_publishes.matching(selection).values("id")[: CEILING + 1].count()
        noun = "rejected publish" if found == 1 else "rejected publishes"
        return {
            "count": found and f"{capped(found, CEILING)} {noun}",
            "note": "Each is published as it was enqueued. One that is refused again stays here.",
        }

    def csv_row(self, request: HttpRequest, row: RejectedPublish) -> Sequence[object]:
        shown = request.user.has_perm(payloads.PERMISSION)
        payload = payloads.masked(row.payload) if shown else payloads.HIDDEN
        return row.task_id, row.position, row.created_at, row.reason, row.replayed_as, payload

    @Action("Replay", PERMISSION, when=lambda rejected: not rejected.replayed_at)
    def replay(self, actor: audit.Actor, rejected: RejectedPublish) -> Done:
        event_id = rejected_publishes.replay_one(actor, rejected)
        return Done("It has been accepted as this event.", Event(id=event_id))

    @admin.display(description="Event")
    def task(self, rejected: RejectedPublish) -> str:
        return display.rejected_link(rejected)

    def merchant(self, rejected: RejectedPublish) -> str:
        return rejected_publishes.names_of(rejected).merchant

    def rejected(self, rejected: RejectedPublish) -> str:
        return display.moment(rejected.created_at)

    @admin.display(description="Since then")
    def replayed(self, rejected: RejectedPublish) -> str:
        if rejected.replayed_as is None:
            return display.badge("Not replayed", "warn")
        return display.link(Event(id=rejected.replayed_as), display.badge("Replayed", "good"))

    @admin.display(description="Payload")
    def arguments(self, rejected: RejectedPublish) -> str:
        return payloads.indented(rejected.payload)
