from collections.abc import Sequence
from typing import Any, ClassVar

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from merchants import audit
from webhooks.admin import display, fields, payloads, selections
from webhooks.admin.actions import Action, Done, Page
from webhooks.admin.exportable import ExportableAdmin
from webhooks.admin.selections import selection_of
from webhooks.admin.site import desk
from webhooks.history.selections import Selection
from webhooks.models import BulkJob, Event, RejectedPublish
from webhooks.reporting.capped_counts import CappedCount
from webhooks.support import rejected_publishes, wording

PERMISSION = "desk.replay_rejected"


def _counted(rows: QuerySet[RejectedPublish]) -> str:
    found = CappedCount.of(rows.values("id"))
    return wording.counted(found, "rejected publish", "rejected publishes") if found else ""


class RejectedFilters(fields.Filters):
    reason = fields.Line("Reason contains")
    since = fields.Moment("From")
    until = fields.Moment("Until", end=True)
    show = fields.OneOf("Show", [("all", "All")], "Waiting")


@admin.register(RejectedPublish, site=desk)
class RejectedPublishAdmin(ExportableAdmin[RejectedPublish]):
    section = "Platform"
    menu_order = 1
    intro = (
        "Events that came as tasks, Kafka records or outbox rows and that we refused. No "
        "merchant has them. Replay them once the cause, such as an unknown merchant, is gone."
    )
    newest_by = "created_at"
    filters = RejectedFilters
    list_display = ("task", "reason", "replayed", "created_at")
    labels: ClassVar = {"created_at": "Rejected"}
    logged_as = "__str__"
    fields = (
        "reason",
        "named_merchant",
        "task_id",
        "position",
        "created_at",
        "replayed",
        "arguments",
    )
    change_form_template = "desk/rejected_publish.html"
    payload_fields = ("arguments",)
    csv_header = ("task_id", "position", "rejected_at", "reason", "replayed_as", "payload")
    csv_needs_keys = True

    def matching(self, request: HttpRequest, wanted: dict[str, Any]) -> QuerySet[RejectedPublish]:
        rows = rejected_publishes.listed if "show" in wanted else rejected_publishes.waiting
        return rows(selection_of(wanted)).defer("message")

    @Page("replay/", PERMISSION, "Replay all that match", on_rows=True)
    def replay_all(self, request: HttpRequest, wanted: dict[str, Any]) -> HttpResponse:
        def question(selection: Selection) -> tuple[str, list[str]]:
            note = "Each is published as it was enqueued. One that is refused again stays here."
            return _counted(rejected_publishes.matching(selection)), [note]

        start = selections.start_job(BulkJob.Kind.REJECTED_PUBLISHES)
        return selections.confirm(self, request, wanted, "Replay", question=question, act=start)

    @Page("dismiss/", PERMISSION, "Dismiss all that match", on_rows=True)
    def dismiss_all(self, request: HttpRequest, wanted: dict[str, Any]) -> HttpResponse:
        def question(selection: Selection) -> tuple[str, list[str]]:
            note = "They will never be sent, and go after the retention period."
            return _counted(rejected_publishes.waiting(selection)), [note]

        def dismiss(actor: audit.Actor, selection: Selection) -> Done:
            return Done(f"Dismissed {rejected_publishes.dismiss_all(actor, selection):,}.")

        return selections.confirm(self, request, wanted, "Dismiss", question=question, act=dismiss)

    def heading(self, rejected: RejectedPublish) -> str:
        return f"Rejected publish of {display.name_of(rejected)}"

    def csv_row(self, request: HttpRequest, row: RejectedPublish) -> Sequence[object]:
        shown = request.user.has_perm(payloads.PERMISSION)
        payload = wording.masked(row.payload) if shown else wording.HIDDEN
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
        return wording.masked(rejected.merchant)

    @admin.display(description="Since then")
    def replayed(self, rejected: RejectedPublish) -> str:
        if rejected.dismissed_at and not rejected.replayed_as:
            return wording.badge("Dismissed")
        if rejected.replayed_as is None:
            return wording.badge("Not replayed", "warn")
        return display.link(Event(id=rejected.replayed_as), wording.badge("Replayed", "good"))

    @admin.display(description="Payload")
    def arguments(self, rejected: RejectedPublish) -> str:
        return payloads.indented(rejected.payload)
