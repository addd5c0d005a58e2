from collections import Counter
from collections.abc import Sequence
from typing import Any

from django.contrib import admin
from django.contrib.admin.utils import quote
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from webhooks.admin import display, fields, selections
from webhooks.admin.actions import Page
from webhooks.admin.exportable import ExportableAdmin
from webhooks.admin.models import DeadLetter
from webhooks.admin.pages.deliveries import DeliveryColumns
from webhooks.admin.selections import selection_of
from webhooks.admin.site import desk
from webhooks.history import dead_letters, delivery_log
from webhooks.history.paging import Window
from webhooks.history.selections import Selection
from webhooks.models import BulkJob, Delivery
from webhooks.reporting.capped_counts import MOST_COUNTED, CappedCount
from webhooks.support import explanations, wording


class DeadLetterFilters(fields.Filters):
    merchant = fields.MerchantId()
    endpoint = fields.Id("Endpoint")
    since = fields.Moment("From")
    until = fields.Moment("Until", end=True)
    show = fields.OneOf("Show", [("unreplayed", "Not replayed")], "All")


def _preview(selection: Selection) -> tuple[object, list[str]]:
    preview = dead_letters.preview(selection)
    held: Counter[str] = Counter()
    for (endpoint, stopped), count in preview.destinations.items():
        if hold := explanations.of_hold(endpoint, stopped=stopped):
            held[hold] += count
    notes = [f"{count:,} will be {hold}." for hold, count in held.most_common()]
    notes += [
        f"{count:,} will be skipped, because {reason}."
        for reason, count in preview.skipped.most_common()
    ]
    if preview.replayed.capped:
        notes.append(f"The count stops at {MOST_COUNTED:,}. The job goes on to the rest.")
    return preview.replayed and wording.counted(preview.replayed, "dead letter"), notes


@admin.register(DeadLetter, site=desk)
class DeadLetterAdmin(DeliveryColumns, ExportableAdmin[Delivery]):
    menu_order = 3
    intro = "Deliveries that we gave up on. Replay them once the merchant has mended the cause."
    newest_by = "created_at"
    filters = DeadLetterFilters
    list_display = ("__str__", "to", "outcome", "since_then", "created_at")
    csv_header = (*DeliveryColumns.CSV_HEADER, "replayed_as")

    def rows(self, request: HttpRequest, wanted: dict[str, Any], window: Window) -> list[Delivery]:
        selection = selection_of(wanted | {"since": window.since, "until": window.until})
        if wanted.get("show"):
            letters = dead_letters.unreplayed(window, selection.merchant, selection.endpoint)
        else:
            letters = delivery_log.page(selection, Delivery.Status.DEAD, window)
        successors = dead_letters.successors(letters)
        for letter in letters:
            letter.successor = successors.get(letter.id)
        return delivery_log.for_a_list(letters)

    def total(self, request: HttpRequest, wanted: dict[str, Any], window: Window) -> CappedCount:
        selection = selection_of(wanted | {"since": window.since, "until": window.until})
        if wanted.get("show"):
            return dead_letters.count_unreplayed(selection)
        return delivery_log.total(selection, Delivery.Status.DEAD)

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **options: Any) -> Any:
        return redirect("admin:webhooks_delivery_change", quote(object_id))

    @Page("replay/", "desk.resend", "Replay all that match", on_rows=True)
    def replay_all(self, request: HttpRequest, wanted: dict[str, Any]) -> HttpResponse:
        start = selections.start_job(BulkJob.Kind.DEAD_LETTERS)
        return selections.confirm(self, request, wanted, "Replay", question=_preview, act=start)

    def csv_row(self, request: HttpRequest, letter: Any) -> Sequence[object]:
        return *self.csv_cells(letter), letter.successor and letter.successor.id

    def since_then(self, letter: Any) -> str:
        if letter.successor is None and letter.endpoint.deleted_at:
            return wording.badge("Endpoint deleted")
        if letter.successor is None and letter.event.withdrawn_at:
            return wording.badge("Event withdrawn")
        if letter.successor is None:
            return wording.badge("Not replayed", "bad")
        return display.link(letter.successor, wording.status(letter.successor))
