from collections.abc import Sequence
from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern

from merchants import audit
from webhooks.admin import changes, display, fields, payloads
from webhooks.admin.actions import Action, Done, actor_of
from webhooks.admin.replayable import ReplayableAdmin, selection_of
from webhooks.admin.site import desk
from webhooks.history.selections import Selection
from webhooks.models import BulkJob, Event, RejectedPublish
from webhooks.reporting.capped_counts import CappedCount
from webhooks.support import rejected_publishes

PERMISSION = "desk.replay_rejected"


def _counted(rows: QuerySet[RejectedPublish]) -> str:
    found = CappedCount.of(rows.values("id"))
    return display.counted(found, "rejected publish", "rejected publishes") if found else ""


class RejectedFilters(fields.Filters):
    reason = fields.Line("Reason contains")
    since = fields.Moment("From")
    until = fields.Moment("Until", end=True)
    show = fields.OneOf("Show", [("all", "All")], "Waiting")


@admin.register(RejectedPublish, site=desk)
class RejectedPublishAdmin(ReplayableAdmin[RejectedPublish]):
    section = "Platform"
    menu_order = 1
    intro = (
        "Events that came as tasks or Kafka records and that we refused. No merchant has "
        "them. Replay them once the cause, such as an unknown merchant, is gone."
    )
    newest_by = "created_at"
    filters = RejectedFilters
    list_display = ("task", "reason", "replayed", "rejected")
    fields = (
        "reason",
        "named_merchant",
        "task_id",
        "position",
        "rejected",
        "replayed",
        "arguments",
    )
    change_form_template = "desk/rejected_publish.html"
    payload_fields = ("arguments",)
    job_kind = BulkJob.Kind.REJECTED_PUBLISHES
    replay_permission = PERMISSION
    csv_header = ("task_id", "position", "rejected_at", "reason", "replayed_as", "payload")

    def matching(self, request: HttpRequest, wanted: dict[str, Any]) -> QuerySet[RejectedPublish]:
        rows = rejected_publishes.listed if "show" in wanted else rejected_publishes.waiting
        return rows(selection_of(wanted)).defer("message")

    def get_urls(self) -> list[URLPattern]:
        return [self.route("dismiss/", self.dismiss_all, "dismiss"), *super().get_urls()]

    def list_buttons(self, request: HttpRequest) -> dict[str, str]:
        buttons = super().list_buttons(request)
        if request.user.has_perm(PERMISSION):
            buttons["Dismiss all that match"] = self.filtered_url(request, "dismiss")
        return buttons

    def dismiss_all(self, request: HttpRequest) -> HttpResponse:
        def question(selection: Selection) -> dict[str, Any]:
            note = "They will never be sent, and go after the retention period."
            return {"count": _counted(rejected_publishes.waiting(selection)), "notes": [note]}

        def dismiss(selection: Selection) -> str:
            count = rejected_publishes.dismiss_all(actor_of(request), selection)
            messages.success(request, f"Dismissed {count:,}.")
            return display.list_url(RejectedPublish)

        return self.confirm(request, "Dismiss", question, dismiss)

    def heading(self, rejected: RejectedPublish) -> str:
        return f"Rejected publish of {display.name_of(rejected)}"

    def about(self, request: HttpRequest, rejected: RejectedPublish) -> dict[str, Any]:
        return changes.of(request, rejected)

    def to_replay(self, selection: Selection) -> dict[str, Any]:
        return {
            "count": _counted(rejected_publishes.matching(selection)),
            "notes": [
                "Each is published as it was enqueued. One that is refused again stays here."
            ],
        }

    def csv_row(self, request: HttpRequest, row: RejectedPublish) -> Sequence[object]:
        shown = request.user.has_perm(payloads.PERMISSION)
        payload = payloads.masked(row.payload) if shown else payloads.HIDDEN
        return row.task_id, row.position, row.created_at, row.reason, row.replayed_as, payload

    @Action("Replay", PERMISSION, when=lambda row: row.has_event and not row.replayed_at)
    def replay(self, actor: audit.Actor, rejected: RejectedPublish) -> Done:
        event_id = rejected_publishes.replay_one(actor, rejected)
        return Done("It has been accepted as this event.", Event(id=event_id))

    @Action(
        "Dismiss",
        PERMISSION,
        when=lambda row: not (row.replayed_at or row.dismissed_at),
        question="No merchant will get it, and it goes after the retention period.",
    )
    def dismiss(self, actor: audit.Actor, rejected: RejectedPublish) -> Done:
        rejected_publishes.dismiss_one(actor, rejected)
        return Done("It is dismissed.")

    @admin.display(description="Event")
    def task(self, rejected: RejectedPublish) -> str:
        return display.rejected_link(rejected)

    @admin.display(description="Merchant")
    def named_merchant(self, rejected: RejectedPublish) -> str:
        return payloads.masked(rejected.merchant)

    def rejected(self, rejected: RejectedPublish) -> str:
        return display.moment(rejected.created_at)

    @admin.display(description="Since then")
    def replayed(self, rejected: RejectedPublish) -> str:
        if rejected.dismissed_at and not rejected.replayed_as:
            return display.badge("Dismissed")
        if rejected.replayed_as is None:
            return display.badge("Not replayed", "warn")
        return display.link(Event(id=rejected.replayed_as), display.badge("Replayed", "good"))

    @admin.display(description="Payload")
    def arguments(self, rejected: RejectedPublish) -> str:
        return payloads.indented(rejected.payload)
