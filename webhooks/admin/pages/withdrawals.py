from typing import Any, ClassVar

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.html import format_html

from merchants import audit
from webhooks.admin import display, form_pages
from webhooks.admin.actions import Done, Page, actor_of
from webhooks.admin.pages.bulk_jobs import progress_chart
from webhooks.admin.records import RecordAdmin
from webhooks.admin.site import desk
from webhooks.admin.withdrawal_form import WithdrawalForm
from webhooks.models import Event, Withdrawal
from webhooks.support import withdrawal_job, withdrawal_report, withdrawals, wording

# How many events of a list of ids its page links to.
IDS_SHOWN = 20


def _scope(withdrawal: Withdrawal) -> list[tuple[str, object]]:
    if withdrawal.ids:
        links = [display.link(Event(id=id), id) for id in withdrawal.ids[:IDS_SHOWN]]
        rest = len(withdrawal.ids) - len(links)
        return [("Events", display.lines([*links, f"and {rest:,} more"] if rest else links))]
    filters = {
        name: value for name, value in vars(withdrawals.Scope.of(withdrawal)).items() if value
    }
    return [
        ("From", display.value(withdrawal.since)),
        ("Until", display.value(withdrawal.until)),
        ("Type", withdrawal.type or "Every type"),
        ("Merchant", display.value(withdrawal.merchant or "Every merchant")),
        ("Events", format_html('<a href="{}">List them</a>', display.list_url(Event, **filters))),
    ]


@admin.register(Withdrawal, site=desk)
class WithdrawalAdmin(RecordAdmin[Withdrawal]):
    section = "Platform"
    menu_order = 1
    intro = "Events that the platform published by mistake, and took back."
    newest_by = "created_at"
    list_display = ("what", "state", "events", "requested_by", "created_at")
    labels: ClassVar = {"what": "Reason", "created_at": "Started"}
    fields = ("reason", "requested_by", "created_at", "finished")
    logged_as = "id"
    change_form_template = "desk/withdrawal.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Withdrawal]:
        return Withdrawal.objects.select_related("job")

    def about(self, request: HttpRequest, withdrawal: Withdrawal) -> dict[str, Any]:
        return {
            "job": withdrawal.job,
            "progress_chart": progress_chart(withdrawal.job, "Withdrawn"),
            "scope": _scope(withdrawal),
            "waiting": withdrawal_job.waits_for_publishes(withdrawal),
        }

    @Page("new/", "webhooks.add_withdrawal", "Withdraw events")
    def new(self, request: HttpRequest) -> HttpResponse:
        form = WithdrawalForm(form_pages.posted(request), request.GET.dict())

        def start(actor: audit.Actor) -> Done:
            started = withdrawals.start(actor, form.scope, form.cleaned_data["reason"], form.count)
            return Done("The withdrawal has started.", started)

        template = "desk/withdrawal_form.html"
        return form_pages.ask(request, form, start, Withdrawal, template, title="Withdraw events")

    @Page("<str:id>/export/", "desk.export")
    def recipients(self, request: HttpRequest, id: str) -> HttpResponseBase:
        return withdrawal_report.response(actor_of(request), self.get_object(request, id))

    def what(self, withdrawal: Withdrawal) -> str:
        return display.link(withdrawal, withdrawal.reason)

    def state(self, withdrawal: Withdrawal) -> str:
        return wording.status(withdrawal.job)

    def events(self, withdrawal: Withdrawal) -> str:
        return f"{withdrawal.job.examined:,}"

    def requested_by(self, withdrawal: Withdrawal) -> str:
        return withdrawal.job.requested_by

    def finished(self, withdrawal: Withdrawal) -> str:
        return wording.moment(withdrawal.job.finished_at)
