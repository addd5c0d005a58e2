"""The *Show* button of a visit by a link that staff made."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse

from webhooks.history import lookups
from webhooks.portal import staff_visits
from webhooks.portal.views.base import Page


class ShowEvent(Page):
    only_reads = True

    def post(self, request: HttpRequest, event_id: UUID) -> HttpResponse:
        staff_visits.show(self.visit, lookups.find_event(self.merchant_id, event_id))
        return self.redirect("event", event_id)


class ShowDelivery(Page):
    only_reads = True

    def post(self, request: HttpRequest, delivery_id: UUID) -> HttpResponse:
        staff_visits.show(self.visit, lookups.find_delivery(self.merchant_id, delivery_id))
        return self.redirect("delivery", delivery_id)
