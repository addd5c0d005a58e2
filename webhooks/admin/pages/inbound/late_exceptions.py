from typing import ClassVar

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse

from merchants import audit
from webhooks.admin import fields, form_pages
from webhooks.admin.actions import Action, Done, Page
from webhooks.admin.pages.inbound.forms import ExceptionForm, ProviderChoice
from webhooks.admin.records import RecordAdmin
from webhooks.admin.site import desk
from webhooks.inbound import review
from webhooks.inbound.models import LateException
from webhooks.support import wording

PERMISSION = "inbound.add_lateexception"


class ExceptionFilters(fields.Filters):
    provider = ProviderChoice()


@admin.register(LateException, site=desk)
class LateExceptionAdmin(RecordAdmin[LateException]):
    section = "Inbound"
    menu_order = 3
    intro = (
        "A late delivery is refused, however authentic. While an exception is in force, "
        "those of its type wait for review instead."
    )
    filters = ExceptionFilters
    list_display = ("__str__", "state", "risk_owner", "remediation_owner", "expires_at")
    labels: ClassVar = {"__str__": "Exception"}
    fields = (
        "state",
        "provider",
        "event_type",
        "compensating_control",
        "risk_owner",
        "remediation_owner",
        "created_at",
        "expires_at",
    )

    def get_queryset(self, request: HttpRequest) -> QuerySet[LateException]:
        return LateException.objects.select_related("provider")

    @Page("new/", PERMISSION, "Add an exception…")
    def new(self, request: HttpRequest) -> HttpResponse:
        form, said = (
            ExceptionForm(form_pages.posted(request)),
            "Late deliveries of this type now wait for review.",
        )
        return form_pages.ask(
            request,
            form,
            lambda actor: Done(said, review.grant_exception(form.instance, actor)),
            LateException,
            title="Add an exception",
            question="It can be ended early, but not edited.",
        )

    @Action(
        "End now",
        PERMISSION,
        when=lambda exception: exception.in_force,
        question="Late deliveries will be refused again. Those that wait for review stay.",
        dangerous=True,
    )
    def end(self, actor: audit.Actor, exception: LateException) -> Done:
        review.end_exception(exception, actor)
        return Done("The exception has ended.")

    def state(self, exception: LateException) -> str:
        return wording.badge("In force", "warn") if exception.in_force else wording.badge("Ended")
