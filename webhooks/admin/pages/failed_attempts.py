from typing import Any, ClassVar

from django.contrib import admin
from django.db.models import Prefetch, QuerySet
from django.http import HttpRequest
from django.shortcuts import redirect
from django.utils.html import format_html

from webhooks.admin import display, fields
from webhooks.admin.records import RecordAdmin
from webhooks.admin.site import desk
from webhooks.history import delivery_log
from webhooks.models import Attempt, Event
from webhooks.support import explanations, wording


class AttemptFilters(fields.Filters):
    endpoint = fields.Id("Endpoint")
    outcome = fields.OneOf("Kind of failure", explanations.FAILURES.items())
    since = fields.Moment("From")
    until = fields.Moment("Until", end=True)


@admin.register(Attempt, site=desk)
class FailedAttemptAdmin(RecordAdmin[Attempt]):
    menu_order = 3
    title = "Failed attempts"
    intro = "Each request that failed, whatever has become of its delivery since."
    newest_by = "finished_at"
    filters = AttemptFilters
    list_display = ("attempt", "to", "why", "finished_at")
    labels: ClassVar = {"finished_at": "Ended"}

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.has_perm("webhooks.view_delivery")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Attempt]:
        attempts = delivery_log.failed_attempts().defer("response_headers", "response_body")
        events = Prefetch("delivery__event", Event.objects.defer("body"))
        return attempts.prefetch_related(events, "delivery__endpoint", "endpoint__merchant")

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **options: Any) -> Any:
        return redirect(display.list_url(Attempt))

    def attempt(self, attempt: Attempt) -> str:
        link = display.link(attempt.delivery)
        return format_html("{}<small>attempt {}</small>", link, attempt.number)

    def to(self, attempt: Attempt) -> str:
        return display.receiver(attempt.endpoint)

    def why(self, attempt: Attempt) -> str:
        outcome, error = explanations.of_outcome(attempt.outcome), attempt.readable_error or ""
        return format_html('{}<small class="brief">{}</small>', outcome, wording.answered(error))
