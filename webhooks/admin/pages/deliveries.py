from typing import Any

from django.contrib import admin
from django.db.models import Prefetch, prefetch_related_objects
from django.http import HttpRequest
from django.utils.html import format_html

from merchants import audit
from webhooks import history
from webhooks.admin import changes, display, fields
from webhooks.admin.actions import Action, Done
from webhooks.admin.records import RecordAdmin
from webhooks.admin.replayable import selection_of
from webhooks.admin.site import desk
from webhooks.history import dead_letters, delivery_log, replay
from webhooks.history.paging import Window
from webhooks.models import Attempt, Delivery, Event
from webhooks.support import explanations, retrying

Status = Delivery.Status


class DeliveryFilters(fields.Filters):
    merchant = fields.MerchantId()
    endpoint = fields.Id("Endpoint")
    status = fields.OneOf("Status", Status.choices)
    since = fields.Moment("From")
    until = fields.Moment("Until", end=True)


class DeliveryColumns:
    """What the list of deliveries and the list of dead letters share."""

    @staticmethod
    def loaded(deliveries: list[Delivery]) -> list[Delivery]:
        events = Prefetch("event", Event.objects.defer("body"))
        prefetch_related_objects(deliveries, events, "endpoint__merchant")
        last = delivery_log.last_attempts(deliveries)
        for delivery in deliveries:
            vars(delivery)["last_attempt"] = last.get(delivery.id)
        return deliveries

    def delivery(self, delivery: Delivery) -> str:
        return display.link(delivery)

    def to(self, delivery: Delivery) -> str:
        endpoint = delivery.endpoint
        return format_html(
            "{}<small>{}</small>", display.link(endpoint.merchant), display.link(endpoint)
        )

    @admin.display(description="Last attempt")
    def outcome(self, delivery: Any) -> str | None:
        attempt: Attempt | None = delivery.last_attempt
        if attempt is None:
            return None
        answer = f"HTTP {attempt.status_code}, " if attempt.status_code else ""
        outcome = explanations.of_outcome(attempt.outcome)
        return format_html("{}<small>{}attempt {}</small>", outcome, answer, delivery.attempt_count)

    def created(self, delivery: Delivery) -> str:
        return display.moment(delivery.created_at)


@admin.register(Delivery, site=desk)
class DeliveryAdmin(DeliveryColumns, RecordAdmin[Delivery]):
    menu_order = 2
    intro = "A delivery is one event on its way to one endpoint."
    newest_by = "created_at"
    filters = DeliveryFilters
    list_display = ("delivery", "to", "state", "outcome", "created")
    fields = ("id", "event", "merchant", "endpoint", "version", "started_by", "created")
    change_form_template = "desk/delivery.html"

    def rows(self, request: HttpRequest, wanted: dict[str, Any], window: Window) -> list[Delivery]:
        return self.loaded(delivery_log.page(selection_of(wanted), wanted.get("status"), window))

    def heading(self, delivery: Delivery) -> str:
        return f"Delivery of {display.name_of(delivery)}"

    def about(self, request: HttpRequest, delivery: Delivery) -> dict[str, Any]:
        attempts = history.attempts_of(delivery)[::-1]
        dead = [delivery] if delivery.status == Status.DEAD else []
        return changes.of(request, delivery.id) | {
            "attempts": attempts,
            "verdict": explanations.of_delivery(delivery, attempts[0] if attempts else None),
            "tone": display.tone_of(delivery.status),
            "waiting_for": delivery.waiting_for and Delivery(id=delivery.waiting_for),
            "successor": dead_letters.successors(dead).get(delivery.id),
        }

    @Action(
        "Retry now",
        "desk.resend",
        when=lambda delivery: delivery.next_attempt_at is not None and not delivery.in_flight,
    )
    def retry(self, actor: audit.Actor, delivery: Delivery) -> Done:
        retrying.retry_now(actor, delivery)
        return Done("It goes out now. Reload this page in a moment to see the answer.")

    @Action("Replay", "desk.resend", when=lambda delivery: delivery.status == Status.DEAD)
    def replay(self, actor: audit.Actor, delivery: Delivery) -> Done:
        return Done("This new delivery replays it.", dead_letters.replay_one(actor, delivery))

    @Action(
        "Redeliver",
        "desk.resend",
        when=lambda delivery: not delivery.endpoint.deleted_at,
        question="Send this event to this endpoint again, whatever became of earlier deliveries? "
        "It keeps its id, so the merchant can tell that it is a repeat.",
    )
    def redeliver(self, actor: audit.Actor, delivery: Delivery) -> Done:
        [id] = replay.redeliver(actor, delivery.event, delivery.endpoint)
        return Done("This new delivery sends it again.", Delivery(id=id))

    @admin.display(description="Status")
    def state(self, delivery: Delivery) -> str:
        return display.status(delivery)

    def merchant(self, delivery: Delivery) -> str:
        return display.link(delivery.endpoint.merchant)

    def started_by(self, delivery: Delivery) -> str:
        return delivery.get_trigger_display()
