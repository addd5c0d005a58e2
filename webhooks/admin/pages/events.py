from collections.abc import Sequence
from typing import Any, ClassVar

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest

from merchants import audit
from webhooks.admin import display, fields
from webhooks.admin.actions import Action, Done
from webhooks.admin.exportable import ExportableAdmin
from webhooks.admin.site import desk
from webhooks.history import delivery_log, references, replay
from webhooks.models import Delivery, Event
from webhooks.support import event_erasure, explanations, wording


class EventFilters(fields.Filters):
    merchant = fields.MerchantId()
    order_id = fields.Line("Order")
    payment_id = fields.Line("Payment")
    type = fields.Line("Type")
    since = fields.Moment("From")
    until = fields.Moment("Until", end=True)

    def clean(self) -> None:
        super().clean()
        # No index covers a type across all merchants.
        if "type" in self.wanted and not {"merchant", "order_id", "payment_id"} & set(self.wanted):
            raise forms.ValidationError("To filter by type, give a merchant, order or payment too.")


@admin.register(Event, site=desk)
class EventAdmin(ExportableAdmin[Event]):
    menu_order = 1
    intro = "Everything that the platform has told us about, whether or not an endpoint wanted it."
    newest_by = "accepted_at"
    filters = EventFilters
    list_display = ("__str__", "merchant", "payment_id", "sent", "accepted_at")
    labels: ClassVar = {"order_id": "Order", "payment_id": "Payment", "accepted_at": "Accepted"}
    logged_as = "id"
    fields = (
        *("id", "merchant", "type", "order_id", "payment_id"),
        *("subject", "idempotency_key", "accepted_at"),
    )
    change_form_template = "desk/event.html"
    csv_header = (
        *("event_id", "accepted_at", "merchant_id", "type", "test"),
        *("payment_id", "order_id", "subject", "idempotency_key", "deliveries"),
    )

    def csv_row(self, request: HttpRequest, event: Event) -> Sequence[object]:
        return (
            *(event.id, event.accepted_at, event.merchant_id, event.type, event.test),
            *(event.payment_id, event.order_id, event.subject, event.idempotency_key),
            " ".join(delivery.status for delivery in event.latest_to_each_endpoint),
        )

    def matching(self, request: HttpRequest, wanted: dict[str, Any]) -> QuerySet[Event]:
        events = references.exactly(Event.objects.defer("body"), **wanted)
        return events.prefetch_related("merchant", "deliveries")

    def about(self, request: HttpRequest, event: Event) -> dict[str, Any]:
        routes = explanations.routes(event)
        deliveries = [delivery for route in routes for delivery in route.deliveries]
        last = delivery_log.last_attempts(deliveries)

        def told(delivery: Delivery) -> tuple[Delivery, str, object]:
            attempt = last.get(delivery.id)
            return delivery, explanations.of_delivery(delivery, attempt), attempt

        return {"routes": [(route, list(map(told, route.deliveries))) for route in routes]}

    @Action(
        "Redeliver",
        "desk.resend",
        when=lambda event: not event.erased,
        question="Send this event again to every endpoint whose filters it passes, including those "
        "that already have it? It keeps its id, so the merchant can tell that it is a repeat.",
    )
    def redeliver(self, actor: audit.Actor, event: Event) -> Done:
        if ids := replay.redeliver(actor, event):
            said = f"Queued {wording.counted(len(ids), 'new delivery', 'new deliveries')}."
            if held := Delivery.objects.filter(id__in=ids, status=Delivery.Status.HELD).count():
                return Done(f"{said} Held, for the reason below: {held}.", level=messages.WARNING)
            return Done(said)
        return Done(
            "Nothing was sent: no endpoint's types and filters let it through.",
            None,
            messages.WARNING,
        )

    @Action(
        "Erase the payload",
        "desk.erase",
        when=lambda event: not event.erased,
        question="Its payload and the answers to it are erased, and its waiting deliveries are "
        "cancelled. It can never be sent again.",
        dangerous=True,
    )
    def erase(self, actor: audit.Actor, event: Event) -> Done:
        event_erasure.erase(actor, event)
        return Done("The payload is erased.")

    @admin.display(description="Deliveries")
    def sent(self, event: Event) -> str:
        return display.delivery_badges(event)
