from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from django.contrib import admin
from django.contrib.admin.utils import quote
from django.http import HttpRequest
from django.shortcuts import redirect

from webhooks.admin import display, fields, payloads
from webhooks.admin.models import DeadLetter
from webhooks.admin.pages.deliveries import DeliveryColumns
from webhooks.admin.replayable import ReplayableAdmin, selection_of
from webhooks.admin.site import desk
from webhooks.history import dead_letters, delivery_log
from webhooks.history.paging import Window
from webhooks.history.selections import Selection
from webhooks.models import BulkJob, Delivery
from webhooks.operations.service_status import CEILING, DEAD_LETTERS_EXAMINED
from webhooks.support.wording import capped


class DeadLetterFilters(fields.Filters):
    merchant = fields.MerchantId()
    endpoint = fields.Id("Endpoint")
    since = fields.Moment("From")
    until = fields.Moment("Until", end=True)
    show = fields.OneOf(
        "Show", [("unreplayed", f"Not replayed, of the newest {DEAD_LETTERS_EXAMINED:,}")], "All"
    )


@admin.register(DeadLetter, site=desk)
class DeadLetterAdmin(DeliveryColumns, ReplayableAdmin[Delivery]):
    menu_order = 3
    intro = "Deliveries that we gave up on. Replay them once the merchant has mended the cause."
    newest_by = "created_at"
    filters = DeadLetterFilters
    list_display = ("delivery", "to", "outcome", "since_then", "created")
    job_kind = BulkJob.Kind.DEAD_LETTERS
    replay_permission = "desk.resend"
    csv_header = (
        *("delivery_id", "created_at", "merchant_id", "endpoint_id", "endpoint_url"),
        *("event_id", "event_type", "payment_id", "order_id"),
        *("attempts", "last_status_code", "last_error", "replayed_as"),
    )

    def rows(self, request: HttpRequest, wanted: dict[str, Any], window: Window) -> list[Delivery]:
        selection = selection_of(wanted | {"since": window.since, "until": window.until})
        if wanted.get("show"):
            newest = dead_letters.matching(selection).order_by("-id")[:DEAD_LETTERS_EXAMINED]
            open_ones = Delivery.objects.filter(id__in=newest.values("id")).unreplayed()
            letters = replace(window, since=None, until=None).of(open_ones, self.newest_by)
        else:
            letters = delivery_log.page(selection, Delivery.Status.DEAD, window)
        successors = dead_letters.successors(letters)
        for letter in letters:
            vars(letter)["successor"] = successors.get(letter.id)
        return self.loaded(letters)

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **options: Any) -> Any:
        return redirect("admin:webhooks_delivery_change", quote(object_id))

    def to_replay(self, selection: Selection) -> dict[str, Any]:
        matching = dead_letters.matching(selection)
        found = matching.order_by("id").values("id")[: CEILING + 1].count()
        skipped = (
            "Skipped: events that have been sent again since, are too old to replay, or whose "
            "endpoint is deleted or no longer wants them."
        )
        if found > DEAD_LETTERS_EXAMINED:
            return {"count": f"up to {capped(found, CEILING)} dead letters", "note": skipped}
        open_ones = matching.unreplayed().count()
        done = f"{found:,} match, of which {found - open_ones:,} need no replay. "
        return {
            "count": open_ones and display.counted(open_ones, "dead letter"),
            "note": done * (found > open_ones) + skipped,
        }

    def csv_row(self, request: HttpRequest, letter: Any) -> Sequence[object]:
        event, endpoint, last = letter.event, letter.endpoint, letter.last_attempt
        return (
            *(letter.id, letter.created_at, endpoint.merchant_id, endpoint.id, str(endpoint)),
            *(event.id, event.type, event.payment_id, event.order_id, letter.attempt_count),
            last and last.status_code,
            last and payloads.answered(last.error or ""),
            letter.successor and letter.successor.id,
        )

    def since_then(self, letter: Any) -> str:
        if letter.successor is None:
            return display.badge("Not replayed", "bad")
        return display.link(letter.successor, display.status(letter.successor))
