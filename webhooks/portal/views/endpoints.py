"""Listing, adding and changing endpoints."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.http import urlencode

from webhooks import endpoints
from webhooks.endpoints import rotation
from webhooks.forms import previews
from webhooks.history import delivery_log, lookups, replay
from webhooks.history.paging import Window
from webhooks.models import Endpoint
from webhooks.portal import endpoint_summary
from webhooks.portal.forms.actions import RotationForm
from webhooks.portal.forms.endpoint import EndpointForm
from webhooks.portal.views.base import EndpointPage, Page
from webhooks.reporting import statistics, trends
from webhooks.subscriptions import content_filters
from webhooks.support import explanations, health_charts, merchant_recovery

RECENT_DELIVERIES = 8


class Endpoints(Page):
    section = "endpoints"

    def get(self, request: HttpRequest) -> HttpResponse:
        owned = (
            Endpoint.objects.existing().filter(merchant_id=self.merchant_id).select_related("state")
        )
        since = timezone.now() - timedelta(days=1)
        rows = [(each, statistics.of(each, since)) for each in owned.order_by("created_at")]
        return self.show("endpoints", rows=rows)


class Overview(EndpointPage):
    def get(self, request: HttpRequest, endpoint_id: UUID) -> HttpResponse:
        span = health_charts.chosen(request, trends.ENDPOINT_SPANS)
        log = f"{self.url('deliveries')}?endpoint={endpoint_id}"
        window = Window(RECENT_DELIVERIES)
        recent = lookups.deliveries(self.merchant_id, window, endpoint_id=endpoint_id)
        return self.show(
            "endpoint",
            endpoint=self.endpoint,
            secrets=endpoint_summary.secrets(self.endpoint),
            versions=endpoint_summary.versions(self.endpoint),
            filters=content_filters.of(self.endpoint),
            lapsed=content_filters.lapsed(self.endpoint),
            backlog=statistics.backlog(self.endpoint),
            drain=endpoint_summary.drain(self.endpoint),
            recoveries=merchant_recovery.open_jobs(self.endpoint),
            missed=replay.missed(self.endpoint),
            charts=health_charts.of_endpoint(
                self.endpoint, span, lambda **filters: f"{log}&{urlencode(filters)}"
            ),
            spans=trends.ENDPOINT_SPANS,
            span=span,
            rows=delivery_log.for_a_list(recent),
        )


class Add(Page):
    section = "endpoints"
    changes = True

    def get(self, request: HttpRequest) -> HttpResponse:
        return _show_form(self, EndpointForm(Endpoint(merchant_id=self.merchant_id)))

    def post(self, request: HttpRequest) -> HttpResponse:
        form = EndpointForm(Endpoint(merchant_id=self.merchant_id), request.POST)
        if not form.trying and form.is_valid():
            with form.showing_refusals():
                endpoint, key = endpoints.register(self.actor, self.merchant_id, **form.options())
                return self.show("secret", 201, endpoint=endpoint, key=key)
        return _show_form(self, form)


class Edit(EndpointPage):
    changes = True

    def get(self, request: HttpRequest, endpoint_id: UUID) -> HttpResponse:
        return _show_form(self, EndpointForm(self.endpoint), endpoint=self.endpoint)

    def post(self, request: HttpRequest, endpoint_id: UUID) -> HttpResponse:
        form = EndpointForm(self.endpoint, request.POST)
        if not form.trying and form.is_valid():
            with form.showing_refusals():
                endpoints.update(
                    self.actor, self.endpoint, revision=self.endpoint.revision, **form.options()
                )
                messages.success(request, "Saved.")
                return self.to("endpoint")
            self.endpoint.refresh_from_db()
        return _show_form(self, form, endpoint=self.endpoint)


def _show_form(page: Page, form: EndpointForm, **context: Any) -> HttpResponse:
    verdicts = None
    if form.trying and form.is_valid():
        with form.showing_refusals():
            verdicts = form.trial()
    return page.show(
        "endpoint_form",
        400 if form.is_bound and verdicts is None else 200,
        form=form,
        verdicts=verdicts,
        passing=sum(verdict.passes for verdict in verdicts or ()),
        **context,
    )


class Switch(EndpointPage):
    enabled = True

    def post(self, request: HttpRequest, endpoint_id: UUID) -> HttpResponse:
        # Someone may have enabled it, and then disabled it again for another reason.
        revision = str(self.endpoint.revision)
        if request.POST.get("revision", revision) != revision and not self.endpoint.enabled:
            messages.warning(request, previews.CHANGED)
            return self.to("endpoint")
        endpoints.update(self.actor, self.endpoint, enabled=self.enabled)
        if self.enabled and (hold := explanations.of_hold(self.endpoint)):
            messages.warning(request, f"The endpoint is enabled. Its events stay {hold}.")
        elif self.enabled:
            messages.success(request, "The endpoint is enabled.")
        return self.to("endpoint")


class Rotate(EndpointPage):
    changes = True

    def get(self, request: HttpRequest, endpoint_id: UUID) -> HttpResponse:
        return self.show("rotate", form=RotationForm(self.endpoint), endpoint=self.endpoint)

    def post(self, request: HttpRequest, endpoint_id: UUID) -> HttpResponse:
        form = RotationForm(self.endpoint, request.POST)
        if form.is_valid():
            overlap = form.cleaned_data["overlap_seconds"]
            with form.showing_refusals():
                rotated = rotation.rotate(self.actor, self.endpoint, overlap)
                return self.show(
                    "secret",
                    201,
                    endpoint=self.endpoint,
                    key=rotated.key,
                    rotated=rotated,
                    overlap=overlap,
                )
        return self.show("rotate", 400, form=form, endpoint=self.endpoint)


class Delete(EndpointPage):
    changes = True

    def get(self, request: HttpRequest, endpoint_id: UUID) -> HttpResponse:
        backlog = statistics.backlog(self.endpoint)
        return self.show("delete", endpoint=self.endpoint, waiting=backlog.pending + backlog.held)

    def post(self, request: HttpRequest, endpoint_id: UUID) -> HttpResponse:
        endpoints.delete(self.actor, self.endpoint)
        messages.success(request, "The endpoint is deleted. Its deliveries stay in the log.")
        return self.redirect("endpoints")
