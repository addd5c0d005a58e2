from typing import Any, ClassVar

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html

from merchants import audit
from webhooks.admin import fields, form_pages
from webhooks.admin.actions import Action, Done, Page
from webhooks.admin.records import RecordAdmin
from webhooks.admin.site import desk
from webhooks.catalogue import Catalogue
from webhooks.deliveries import stops
from webhooks.history.paging import Window
from webhooks.models import Stop
from webhooks.models.stop import MAX_REASON
from webhooks.support import wording

PERMISSION = "webhooks.add_stop"


class StopFilters(fields.Filters):
    in_force = fields.OneOf("Status", [("yes", "In force"), ("no", "Lifted")])


class NewStopForm(forms.Form):
    type = fields.OneOf("Type", [], blank="Every type")
    merchant = fields.MerchantId()
    reason = fields.Line(
        "Reason",
        required=True,
        limit=MAX_REASON,
        help_text="Staff see it on every page. Merchants never do.",
    )

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        types: Any = self.fields["type"]
        types.choices += [(name, name) for name in Catalogue().names]
        self.fields["merchant"].help_text = "Leave it empty for every merchant."


@admin.register(Stop, site=desk)
class StopAdmin(RecordAdmin[Stop]):
    section = "Platform"
    menu_order = 0
    intro = "A stop holds back the events that it covers, from endpoints and from the feed."
    newest_by = "created_at"
    filters = StopFilters
    list_display = ("__str__", "state", "waiting", "why", "who", "created_at")
    labels: ClassVar = {
        "__str__": "Stop",
        "why": "Reason",
        "who": "Stopped by",
        "created_at": "Stopped at",
    }
    logged_as = "id"
    fields = ("state", "waiting", "why", "who", "created_at", "lifted_by", "lifted_at", "id")

    def matching(self, request: HttpRequest, wanted: dict[str, Any]) -> QuerySet[Stop]:
        if "in_force" in wanted:
            return Stop.objects.filter(lifted_at__isnull=wanted["in_force"] == "yes")
        return Stop.objects.all()

    def rows(self, request: HttpRequest, wanted: dict[str, Any], window: Window) -> list[Stop]:
        rows = super().rows(request, wanted, window)
        # Counting for the whole list costs little more than for one stop.
        for stop, count in stops.waiting(rows).items():
            vars(stop)["counted"] = count
        return rows

    @Page("-/new/", PERMISSION, "New stop…")
    def new(self, request: HttpRequest) -> HttpResponse:
        form = NewStopForm(form_pages.posted(request))

        def create(actor: audit.Actor) -> Done:
            given = {name: value for name, value in form.cleaned_data.items() if value}
            stop = stops.create(actor, **given)
            return Done(f"Stopped {stop.scope}.", stop)

        return form_pages.ask(
            request,
            form,
            create,
            Stop,
            title="Stop deliveries",
            question="Within a second, none of these events is sent or served by the feed. "
            "Publishing goes on, and nothing is lost. With no type and no merchant, everything "
            "is stopped.",
            dangerous=True,
        )

    @Action(
        "Lift",
        PERMISSION,
        when=lambda stop: stop.lifted_at is None,
        question="What has waited is sent at once, and cannot be called back. Withdraw any events "
        "that are wrong first.",
    )
    def lift(self, actor: audit.Actor, stop: Stop) -> Done:
        stops.lift(actor, stop.id)
        return Done("It is lifted. What waited goes out, unless another stop covers it.")

    def state(self, stop: Stop) -> str:
        return wording.badge("Lifted") if stop.lifted_at else wording.badge("In force", "bad")

    def waiting(self, stop: Stop) -> str:
        count = vars(stop).get("counted")
        count = stops.waiting([stop])[stop] if count is None else count
        return _unbroken(wording.counted(count, "delivery", "deliveries"))

    def who(self, stop: Stop) -> str:
        return _unbroken(stop.created_by)

    def why(self, stop: Stop) -> str:
        return wording.masked(stop.reason)


def _unbroken(text: str) -> str:
    return format_html('<span class="whole">{}</span>', text)
