"""Sending one event: a sample, or a real one again."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse

from webhooks.health import pings
from webhooks.history import lookups, replay
from webhooks.portal.forms.actions import SampleForm
from webhooks.portal.views.base import EndpointPage


class Sample(EndpointPage):
    sends = changes = True

    def get(self, request: HttpRequest, endpoint_id: UUID) -> HttpResponse:
        return self.show("test", form=SampleForm(self.endpoint), endpoint=self.endpoint)

    def post(self, request: HttpRequest, endpoint_id: UUID) -> HttpResponse:
        form = SampleForm(self.endpoint, request.POST)
        if form.is_valid():
            with form.showing_refusals():
                attempt = pings.send_sample(self.actor, self.endpoint, **form.cleaned_data)
                return self.show("test", form=form, endpoint=self.endpoint, attempt=attempt)
        return self.show("test", 400, form=form, endpoint=self.endpoint)


class Redeliver(EndpointPage):
    sends = True

    def post(self, request: HttpRequest, event_id: UUID, endpoint_id: UUID) -> HttpResponse:
        event = lookups.find_event(self.merchant_id, event_id)
        [delivery_id] = replay.redeliver(self.actor, event, self.endpoint)
        messages.success(request, "This is a new delivery, with the same event id and body.")
        return self.redirect("delivery", delivery_id)
