"""Deliveries and events: the lists, and each one's page."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from webhooks import history
from webhooks.history.paging import write_cursor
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
                found, total = searching.deliveries(self.merchant_id, ROWS + 1, **form.cleaned_data)
                rows = searching.with_last_attempts(found[:ROWS])
                return self.show(
                    "deliveries", form=form, rows=rows, total=total, **_paging(found, "created_at")
                )
        return self.show("deliveries", 400, form=form)


class OneDelivery(Page):
    section = "deliveries"

    def get(self, request: HttpRequest, delivery_id: UUID) -> HttpResponse:
        delivery = history.find_delivery(self.merchant_id, delivery_id)
        attempts = history.attempts_of(delivery)[::-1]
        return self.show(
            "delivery",
            delivery=delivery,
            event=delivery.event,
            endpoint=delivery.endpoint,
            attempts=attempts,
            imminent=delivery.due_at and delivery.due_at < timezone.now() + WATCHED,
            verdict=explanations.of_delivery(delivery, attempts[0] if attempts else None),
        )


class Events(Page):
    section = "events"

    def get(self, request: HttpRequest) -> HttpResponse:
        form = EventSearch(request.GET)
        if form.is_valid():
            with form.showing_refusals():
                found, total = searching.events(self.merchant_id, ROWS + 1, **form.cleaned_data)
                rows = searching.with_latest_deliveries(found[:ROWS])
                return self.show(
                    "events", form=form, rows=rows, total=total, **_paging(found, "accepted_at")
                )
        return self.show("events", 400, form=form)


class OneEvent(Page):
    section = "events"

    def get(self, request: HttpRequest, event_id: UUID) -> HttpResponse:
        event = history.find_event(self.merchant_id, event_id)
        return self.show("event", event=event, routes=explanations.routes(event))


def _paging(found: Sequence[Model], time: str) -> dict[str, Any]:
    """One row more than is shown tells whether another page follows."""
    if len(found) <= ROWS:
        return {}
    return {"older": write_cursor(getattr(found[ROWS - 1], time), found[ROWS - 1].pk)}
