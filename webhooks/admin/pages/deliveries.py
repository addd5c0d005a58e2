from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from merchants import audit
from webhooks.admin import display, fields
from webhooks.admin.actions import Action, Done
from webhooks.admin.exportable import ExportableAdmin
from webhooks.admin.selections import selection_of
from webhooks.admin.site import desk
from webhooks.forms.previews import Previewed
from webhooks.history import dead_letters, delivery_log, lookups, replay
from webhooks.history.paging import Window
from webhooks.models import Attempt, Delivery, Endpoint, Event, Stop
from webhooks.reporting.capped_counts import CappedCount
from webhooks.support import explanations, retrying, wording

Status = Delivery.Status


class DeliveryFilters(fields.Filters):
    merchant = fields.MerchantId()
    endpoint = fields.Id("Endpoint")
    status = fields.OneOf("Status", Status.choices)
    since = fields.Moment("From")
    until = fields.Moment("Until", end=True)
    delivered_since = fields.Moment("Delivered since")


class DeliveryColumns:
    """What the list of deliveries and the list of dead letters share."""

    labels: ClassVar = {"__str__": "Delivery", "created_at": "Created"}
    CSV_HEADER = (
        *("delivery_id", "created_at", "merchant_id", "endpoint_id", "endpoint_url"),
        *("event_id", "event_type", "payment_id", "order_id"),
        *("attempts", "last_status_code", "last_error"),
    )

    @staticmethod
    def csv_cells(delivery: Any) -> Sequence[object]:
        event, endpoint, last = delivery.event, delivery.endpoint, delivery.last_attempt
        return (
            *(delivery.id, delivery.created_at, endpoint.merchant_id, endpoint.id, str(endpoint)),
            *(event.id, event.type, event.payment_id, event.order_id, delivery.attempt_count),
            last and last.status_code,
            last and wording.answered(last.readable_error or ""),
        )

    def to(self, delivery: Delivery) -> str:
        return display.receiver(delivery.endpoint)

    @admin.display(description="Last attempt")
    def outcome(self, delivery: Any) -> str | None:
        attempt: Attempt | None = delivery.last_attempt
        if attempt is None:
            return None
        answer = f"HTTP {attempt.status_code}, " if attempt.status_code else ""
        outcome = explanations.of_outcome(attempt.outcome)
        return format_html("{}<small>{}attempt {}</small>", outcome, answer, delivery.attempt_count)


def _delivered(wanted: dict[str, Any], window: Window) -> QuerySet[Delivery]:
    selection = selection_of(wanted | {"since": window.since, "until": window.until})
    rows = delivery_log.delivered_since(wanted["delivered_since"])
    if selection.merchant or selection.endpoint:
        rows = rows.filter(endpoint__in=delivery_log.endpoint_ids(selection))
    return rows.filter(
        selection.within("created_at"), status=wanted.get("status", Status.DELIVERED)
    )


def _hold(event: Event, endpoint: Endpoint) -> str:
    stopped = Stop.objects.in_force().covering(event.type, event.merchant_id).exists()
    return explanations.of_hold(endpoint, stopped=stopped)


def redelivery_preview(event: Event, endpoint: Endpoint | None = None) -> dict[str, object]:
    ids = [each.endpoint_id for each in replay.redelivery(event, endpoint)]
    said = []
    for target in Endpoint.objects.filter(id__in=ids).order_by("created_at"):
        hold = _hold(event, target)
        name = display.name_of(target)
        said.append(f"For {name} it will be {hold}." if hold else f"It will be sent to {name}.")
    return {"summary": " ".join(said) or "No endpoint's types and filters let it through."}


def _queued(said: str, delivery: Delivery) -> Done:
    if hold := _hold(delivery.event, delivery.endpoint):
        return Done(f"{said} It is {hold}.", delivery, messages.WARNING)
    return Done(said, delivery)


@admin.register(Delivery, site=desk)
class DeliveryAdmin(DeliveryColumns, ExportableAdmin[Delivery]):
    menu_order = 2
    intro = "A delivery is one event on its way to one endpoint."
    newest_by = "created_at"
    filters = DeliveryFilters
    list_display = ("__str__", "to", "state", "outcome", "created_at")
    logged_as = "id"
    fields = ("id", "event", "merchant", "endpoint", "version", "started_by", "created_at")
    change_form_template = "desk/delivery.html"
    csv_header = (*DeliveryColumns.CSV_HEADER, "status", "settled_at")

    def sorted_by(self, wanted: dict[str, Any]) -> str:
        return "settled_at" if "delivered_since" in wanted else "created_at"

    def rows(self, request: HttpRequest, wanted: dict[str, Any], window: Window) -> list[Delivery]:
        if "delivered_since" in wanted:
            unbounded = replace(window, since=None, until=None)
            return delivery_log.for_a_list(unbounded.of(_delivered(wanted, window), "settled_at"))
        return delivery_log.for_a_list(
            delivery_log.page(selection_of(wanted), wanted.get("status"), window)
        )

    def total(self, request: HttpRequest, wanted: dict[str, Any], window: Window) -> CappedCount:
        if "delivered_since" in wanted:
            return Window(0).total(_delivered(wanted, window), "settled_at")
        selection = selection_of(wanted | {"since": window.since, "until": window.until})
        return delivery_log.total(selection, wanted.get("status"))

    def csv_row(self, request: HttpRequest, delivery: Delivery) -> Sequence[object]:
        return *self.csv_cells(delivery), delivery.status, delivery.settled_at

    def heading(self, delivery: Delivery) -> str:
        return f"{delivery.endpoint.merchant}: delivery of {display.name_of(delivery)}"

    def about(self, request: HttpRequest, delivery: Delivery) -> dict[str, Any]:
        attempts = lookups.attempts_of(delivery)[::-1]
        verdict = explanations.of_delivery(delivery, attempts[0] if attempts else None)
        dead = delivery.status == Status.DEAD
        skipped = dead and dead_letters.why_skipped(delivery)
        if dead and not skipped and (hold := _hold(delivery.event, delivery.endpoint)):
            verdict += f" A replay will be {hold}."
        return {
            "attempts": attempts,
            "verdict": verdict,
            "tone": wording.tone_of((delivery.successor or delivery).status),
            "waiting_for": delivery.waiting_for and Delivery(id=delivery.waiting_for),
            "skipped": skipped,
            "successor": delivery.successor,
        }

    @Action(
        "Retry now",
        "desk.resend",
        when=lambda delivery: bool(delivery.next_attempt_at and not delivery.is_due),
    )
    def retry(self, actor: audit.Actor, delivery: Delivery) -> Done:
        retrying.retry_now(actor, delivery)
        if delivery.endpoint.paused_since:
            said = "It is due now, but waits because the endpoint is paused."
            return Done(said, level=messages.WARNING)
        return Done("It goes out now. Reload this page in a moment to see the answer.")

    @Action(
        "Replay",
        "desk.resend",
        when=lambda delivery: (
            delivery.status == Status.DEAD and not dead_letters.why_skipped(delivery)
        ),
    )
    def replay(self, actor: audit.Actor, delivery: Delivery) -> Done:
        return _queued("This new delivery replays it.", dead_letters.replay_one(actor, delivery))

    @Action(
        "Redeliver",
        "desk.resend",
        when=lambda delivery: explanations.can_redeliver(delivery.event, delivery.endpoint),
        question="Send this event to this endpoint again, whatever its types and filters are now, "
        "and whatever became of earlier deliveries? It keeps its id, so the merchant can tell "
        "that it is a repeat.",
        form=Previewed,
        initial=lambda delivery: redelivery_preview(delivery.event, delivery.endpoint),
    )
    def redeliver(self, actor: audit.Actor, delivery: Delivery) -> Done:
        [id] = replay.redeliver(actor, delivery.event, delivery.endpoint)
        return _queued(
            "This new delivery sends it again.",
            Delivery(id=id, event=delivery.event, endpoint=delivery.endpoint),
        )

    def merchant(self, delivery: Delivery) -> str:
        return display.link(delivery.endpoint.merchant)

    def started_by(self, delivery: Delivery) -> str:
        return delivery.get_trigger_display()
