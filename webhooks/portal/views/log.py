"""Deliveries and events: the lists, and each one's page."""

from datetime import timedelta
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from webhooks.history import delivery_log, lookups
from webhooks.history.paging import next_cursor
from webhooks.portal import searching
from webhooks.portal.forms.searches import DeliverySearch, EventSearch
from webhooks.portal.views.base import Page
from webhooks.support import explanations

ROWS = 30
# A delivery's page keeps itself up to date while an attempt is this near.
WATCHED = timedelta(minutes=1)


class Deliveries(Page):
    section = "deliveries"

    def get(self, request: HttpRequest) -> HttpResponse:
        form = DeliverySearch(self.merchant_id, request.GET)
        if form.is_valid():
            with form.showing_refusals():
                window = form.take_window(ROWS + 1)
                found, total = searching.deliveries(self.merchant_id, window, **form.cleaned_data)
                rows = delivery_log.for_a_list(found[:ROWS])
                older = next_cursor(found, ROWS, "created_at")
                return self.show("deliveries", form=form, rows=rows, total=total, older=older)
        return self.show("deliveries", 400, form=form)


class OneDelivery(Page):
    section = "deliveries"

    def get(self, request: HttpRequest, delivery_id: UUID) -> HttpResponse:
        delivery = lookups.find_delivery(self.merchant_id, delivery_id)
        attempts = lookups.attempts_of(delivery)[::-1]
        can_redeliver = explanations.can_redeliver(delivery.event, delivery.endpoint)
        return self.show(
            "delivery",
            delivery=delivery,
            event=delivery.event,
            endpoint=delivery.endpoint,
            attempts=attempts,
            can_redeliver=can_redeliver and not self.visit.read_only,
            hold=explanations.of_hold(delivery.endpoint),
            imminent=delivery.due_at and delivery.due_at < timezone.now() + WATCHED,
            verdict=explanations.of_delivery(delivery, attempts[0] if attempts else None),
        )


class Events(Page):
    section = "events"

    def get(self, request: HttpRequest) -> HttpResponse:
        form = EventSearch(request.GET)
        if form.is_valid():
            with form.showing_refusals():
                window = form.take_window(ROWS + 1)
                found, total = searching.events(self.merchant_id, window, **form.cleaned_data)
                older = next_cursor(found, ROWS, "accepted_at")
                return self.show("events", form=form, rows=found[:ROWS], total=total, older=older)
        return self.show("events", 400, form=form)


class OneEvent(Page):
    section = "events"

    def get(self, request: HttpRequest, event_id: UUID) -> HttpResponse:
        event = lookups.find_event(self.merchant_id, event_id)
        return self.show("event", event=event, routes=explanations.routes(event, self.merchant_id))
