from collections.abc import Sequence
from typing import Any, ClassVar

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.html import format_html
from django.utils.http import urlencode

from merchants import audit
from webhooks.admin import display, fields
from webhooks.admin.actions import Action, Done, Page
from webhooks.admin.exportable import ExportableAdmin
from webhooks.admin.pages.deliveries import redelivery_preview
from webhooks.admin.site import desk
from webhooks.admin.withdrawal_form import WithdrawalReason
from webhooks.contract.refusals import Invalid
from webhooks.forms.previews import Previewed
from webhooks.history import delivery_log, replay
from webhooks.history.paging import Window
from webhooks.models import Delivery, Event, Withdrawal
from webhooks.support import event_erasure, explanations, search, withdrawals, wording

# More would make a URL that a proxy may refuse.
IDS_IN_A_LINK = 100
# The filters that read what is typed as the search box does, and the field that each looks in.
_SEARCHED = {"q": "", "order_id": "order_id", "payment_id": "payment_id"}


class EventFilters(fields.Filters):
    merchant = fields.MerchantId()
    q = fields.Line("Any id", "event, subject or look-up")
    order_id = fields.Line("Order")
    payment_id = fields.Line("Payment")
    type = fields.Line("Type")
    since = fields.Moment("From")
    until = fields.Moment("Until", end=True)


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
        *("subject", "external_id", "idempotency_key", "accepted_at"),
    )
    change_form_template = "desk/event.html"
    csv_header = (
        *("event_id", "accepted_at", "merchant_id", "type", "test"),
        *("payment_id", "order_id", "subject", "idempotency_key", "deliveries", "withdrawn_at"),
    )

    def csv_row(self, request: HttpRequest, event: Event) -> Sequence[object]:
        return (
            *(event.id, event.accepted_at, event.merchant_id, event.type, event.test),
            *(event.payment_id, event.order_id, event.subject, event.idempotency_key),
            " ".join(delivery.status for delivery in event.latest_to_each_endpoint),
            event.withdrawn_at,
        )

    def matching(self, request: HttpRequest, wanted: dict[str, Any]) -> QuerySet[Event]:
        equal = {name: value for name, value in wanted.items() if name not in _SEARCHED}
        events = Event.objects.defer("body").filter(**equal)
        for name, field in _SEARCHED.items():
            if name in wanted:
                events = search.events(events, wanted[name], field, wanted.get("merchant"))
        return events.prefetch_related("merchant", "deliveries")

    def heading(self, event: Event) -> str:
        return f"{display.name_of(event.merchant)}: {display.name_of(event)}"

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
        when=explanations.can_redeliver,
        question="Send this event again to each of its merchant's own endpoints whose filters it "
        "passes, including those that already have it? It keeps its id, so the merchant can tell "
        "that it is a repeat.",
        form=Previewed,
        initial=redelivery_preview,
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
        "Withdraw",
        "webhooks.add_withdrawal",
        when=lambda event: not event.withdrawn_at,
        question="Its waiting deliveries are cancelled, the feed leaves it out, and it can never "
        "be sent again. Its payload stays.",
        form=WithdrawalReason,
        dangerous=True,
    )
    def withdraw(self, actor: audit.Actor, event: Event, reason: str) -> Done:
        withdrawal = withdrawals.start(actor, withdrawals.Scope(ids=[event.id]), reason)
        return Done("The withdrawal has started.", withdrawal)

    @Page("withdraw/", "webhooks.add_withdrawal", "Withdraw all that match", on_rows=True)
    def withdraw_all(self, request: HttpRequest, wanted: dict[str, Any]) -> HttpResponse:
        """Lead to the withdrawal's own form, filled in with the same events."""
        if wanted.keys() & _SEARCHED:
            # A range cannot name an order or a payment, which has only a few events.
            since, until = wanted.pop("since", None), wanted.pop("until", None)
            window = Window(IDS_IN_A_LINK + 1, None, since, until)
            events = self.rows(request, wanted, window)
            if len(events) > IDS_IN_A_LINK:
                raise Invalid(f"More than {IDS_IN_A_LINK} events match. Narrow the times.")
            wanted = {"ids": " ".join(str(event.id) for event in events)}
        else:
            now = timezone.now()
            wanted["until"] = min(wanted.get("until", now), now)
        return redirect(f"{display.list_url(Withdrawal)}new/?{urlencode(wanted)}")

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
        withdrawn = wording.badge("Withdrawn", "bad") if event.withdrawn_at else ""
        return format_html("{} {}", withdrawn, display.delivery_badges(event))
