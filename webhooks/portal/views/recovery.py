"""The way back from a suspension: verify, watch the backlog drain, recover the dead letters."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse

from webhooks.forms.recovery import RecoveryForm
from webhooks.health import pings
from webhooks.history import replay
from webhooks.models import Endpoint
from webhooks.portal import endpoint_summary
from webhooks.portal.views.base import EndpointPage, Page
from webhooks.support import explanations, jobs, merchant_recovery, wording


class Verify(EndpointPage):
    sends = True

    def post(self, request: HttpRequest, endpoint_id: UUID) -> HttpResponse:
        attempt = pings.verify(self.actor, self.endpoint).attempt
        if not attempt.ok:
            return self.show("ping_failed", endpoint=self.endpoint, attempt=attempt)
        said = f"Your server answered the ping with {attempt.status_code}."
        if hold := explanations.of_hold(self.endpoint):
            messages.warning(request, f"{said} Its events stay {hold}.")
        else:
            messages.success(request, said)
        return self.to("drain")


class Drain(EndpointPage):
    def get(self, request: HttpRequest, endpoint_id: UUID) -> HttpResponse:
        drain = endpoint_summary.drain(self.endpoint)
        if drain is None:
            return self.to("endpoint")
        missed = replay.missed(self.endpoint)
        return self.show("drain", endpoint=self.endpoint, drain=drain, missed=missed)


class Recover(EndpointPage):
    sends = changes = True

    def get(self, request: HttpRequest, endpoint_id: UUID) -> HttpResponse:
        return self.show("recover", form=RecoveryForm(self.endpoint), endpoint=self.endpoint)

    def post(self, request: HttpRequest, endpoint_id: UUID) -> HttpResponse:
        form = RecoveryForm(self.endpoint, request.POST)
        if not form.is_valid():
            status = 400 if form.count is None else 200
            return self.show("recover", status, form=form, endpoint=self.endpoint)
        recovery = merchant_recovery.recover(self.actor, self.endpoint, **form.cleaned_data)
        if recovery.job:
            return self.redirect("job", recovery.job.public_id)
        queued = f"{wording.counted(recovery.deliveries, 'event')} queued"
        if hold := explanations.of_hold(self.endpoint):
            messages.warning(request, f"{queued} and {hold}.")
        else:
            messages.success(request, f"{queued} to be sent again.")
        if recovery.withdrawn:
            messages.warning(request, wording.skipping_withdrawn(recovery.withdrawn))
        return self.to("endpoint")


class Job(Page):
    section = "endpoints"

    def get(self, request: HttpRequest, job_id: UUID) -> HttpResponse:
        job = merchant_recovery.find_job(self.merchant_id, job_id)
        endpoint = Endpoint.objects.existing().filter(id=str(jobs.selection_of(job).endpoint))
        holds = [(n, explanations.of_hold(each)) for each, n in jobs.held_by_endpoint(job).items()]
        return self.show("job", job=job, endpoint=endpoint.first(), holds=holds)
