"""The way back from a suspension: verify, watch the backlog drain, recover the dead letters."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from webhooks.health import pings
from webhooks.history import replay
from webhooks.models import Endpoint
from webhooks.portal import endpoint_summary
from webhooks.portal.forms.actions import RecoveryForm
from webhooks.portal.views.base import EndpointPage, Page
from webhooks.support import jobs, merchant_recovery, wording


class Verify(EndpointPage):
    sends = True

    def post(self, request: HttpRequest, endpoint_id: UUID) -> HttpResponse:
        attempt = pings.verify(self.actor, self.endpoint).attempt
        if not attempt.ok:
            return self.show("ping_failed", endpoint=self.endpoint, attempt=attempt)
        messages.success(request, f"Your server answered the ping with {attempt.status_code}.")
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
        missed = replay.missed(self.endpoint)
        form = RecoveryForm(earliest=missed.since)
        return self.show("recover", form=form, endpoint=self.endpoint, missed=missed)

    def post(self, request: HttpRequest, endpoint_id: UUID) -> HttpResponse:
        form = RecoveryForm(request.POST)
        if form.is_valid():
            with form.showing_refusals():
                recovery = merchant_recovery.recover(self.actor, self.endpoint, **form.cleaned_data)
                if recovery.job:
                    return redirect("portal:job", recovery.job.public_id)
                made = recovery.deliveries
                queued = f"{wording.counted(made, 'event')} queued to be sent again."
                messages.success(request, queued if made else "Nothing was missed in that time.")
                return self.to("endpoint")
        return self.show("recover", 400, form=form, endpoint=self.endpoint)


class Job(Page):
    section = "endpoints"

    def get(self, request: HttpRequest, job_id: UUID) -> HttpResponse:
        job = merchant_recovery.find_job(self.merchant_id, job_id)
        endpoint = Endpoint.objects.existing().filter(id=str(jobs.selection_of(job).endpoint))
        return self.show("job", job=job, endpoint=endpoint.first())
