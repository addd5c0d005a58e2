import json
import re
from typing import Any, ClassVar

from django import forms
from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.core.paginator import Paginator
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from merchants import audit
from webhooks.admin import fields, form_pages
from webhooks.admin.actions import Action, Done, Page, rehearsing
from webhooks.admin.records import RecordAdmin
from webhooks.admin.site import desk
from webhooks.catalogue import editing, listing
from webhooks.contract import digests
from webhooks.endpoints import sunsets
from webhooks.forms.editing import Editing
from webhooks.forms.previews import Previewed
from webhooks.history.paging import Window
from webhooks.models import Endpoint, EventType
from webhooks.support import wording

PERMISSION = "webhooks.change_eventtype"
_TONES = {"draft": "", "live": "good", "deprecated": "warn", "retired": "bad"}


class VersionForm(Editing, forms.Form):
    version = forms.IntegerField(label="The next version", widget=forms.HiddenInput, required=False)
    type = fields.Line("Type", "refund.created", required=True)
    description = fields.Line("Description", required=True)
    schema = forms.CharField(
        widget=forms.Textarea({"rows": 16, "spellcheck": "false", "class": "code"}),
        help_text="The JSON Schema of data. It can refer only to parts of itself.",
    )
    example = forms.CharField(
        widget=forms.Textarea({"rows": 8, "spellcheck": "false", "class": "code"}),
        help_text="Data that fits the schema. Samples are made from it.",
    )
    lookup_fields = fields.Line(
        "Look-up fields", "refund_id, customer.id", help_text="Events can be found by these."
    )
    draft = forms.BooleanField(label="Keep it as a draft for now", required=False)
    replace = forms.BooleanField(
        label="Replace it, even if that breaks what merchants have built on it", required=False
    )
    deprecated_at = fields.Moment(
        "Deprecation", help_text="In UTC. Saving it emails every merchant on this version."
    )
    sunset_at = fields.Moment(
        "Sunset", help_text="In UTC. Endpoints still on it then move to the oldest live version."
    )

    def __init__(self, request: HttpRequest, without: tuple[str, ...], **initial: object) -> None:
        super().__init__(form_pages.posted(request), initial=initial)
        for name in without:
            del self.fields[name]

    def clean_lookup_fields(self) -> list[str]:
        return re.findall(r"[^\s,;]+", self.cleaned_data["lookup_fields"] or "")


def _delete(actor: audit.Actor, type_version: EventType) -> None:
    editing.delete(actor, type_version.name, type_version.version)


def _draft(type_version: EventType) -> dict[str, object]:
    schema = json.dumps(type_version.schema, sort_keys=True)
    return {"summary": f"{type_version}: {type_version.description}", "detail": digests.of(schema)}


@admin.register(EventType, site=desk)
class EventTypeAdmin(RecordAdmin[EventType]):
    section = "Platform"
    menu_order = 2
    intro = "Only these types can be published. Merchants read the same at /catalogue."
    list_display = ("__str__", "state", "description", "endpoints", "sunset_at")
    labels: ClassVar = {"__str__": "Type", "sunset_at": "Sunset"}
    logged_as = "__str__"
    # The whole catalogue is one page, in order of name.
    list_per_page = 10_000
    change_form_template = "desk/catalogue/version.html"

    def rows(self, request: HttpRequest, wanted: dict[str, Any], window: Window) -> list[EventType]:
        type_versions = list(EventType.objects.defer("schema", "example"))
        pinned = sunsets.pinned_to(type_versions)
        for type_version in type_versions:
            vars(type_version)["endpoints"] = sum(map(len, pinned.get(type_version, {}).values()))
        return type_versions

    def about(self, request: HttpRequest, type_version: EventType) -> dict[str, Any]:
        by_merchant = sunsets.pinned_to([type_version]).get(type_version, {})
        ids = [id for merchant in sorted(by_merchant) for id in sorted(by_merchant[merchant])]
        page: Any = Paginator(ids, 100).get_page(request.GET.get("page"))
        shown = Endpoint.objects.filter(id__in=page.object_list).select_related("merchant", "state")
        page.object_list = sorted(shown, key=lambda endpoint: (endpoint.merchant_id, endpoint.id))
        links = {
            "Edit or deprecate…" if type_version.live else "Edit…": _url("edit", type_version.id),
            "New version…": _url("new_version", type_version.id),
        }
        return {
            "entry": listing.entry(type_version),
            "badge": self.state(type_version),
            "endpoints": page,
            "totals": f"{wording.counted(len(ids), 'endpoint')} of "
            f"{wording.counted(len(by_merchant), 'merchant')}",
            "links": links if request.user.has_perm(PERMISSION) else {},
        }

    @Page("new/", PERMISSION, "New type…")
    def new_type(self, request: HttpRequest) -> HttpResponse:
        form = VersionForm(request, ("replace", *editing.DATES))
        advice = "Once an event has been published in it, it cannot be replaced or deleted."
        return self._ask(request, form, "New event type", advice, None, 1)

    @Page("<str:id>/next/", PERMISSION)
    @transaction.atomic
    def new_version(self, request: HttpRequest, id: str) -> HttpResponse:
        editing.lock()
        type_version = self.get_object(request, unquote(id))
        number = EventType.objects.filter(name=type_version.name).latest("version").version + 1
        form = VersionForm(
            request,
            ("type", "draft", "replace", *editing.DATES),
            version=number,
            **_as_typed(type_version),
        )
        advice = "It starts as a draft, which publishers can send but no endpoint gets."
        return self._ask(
            request, form, f"{type_version.name} v{number}", advice, type_version, number
        )

    @Page("<str:id>/edit/", PERMISSION)
    @transaction.atomic
    def edit(self, request: HttpRequest, id: str) -> HttpResponse:
        editing.lock()
        type_version = self.get_object(request, unquote(id))
        without = ["type", "draft", *([] if type_version.live else editing.DATES)]
        if not type_version.live or type_version.publications.exists():
            without.append("replace")
        form = VersionForm(request, tuple(without), **_as_typed(type_version))
        advice = (
            "It is live, so a field cannot be removed, retyped, made optional or made required, "
            "and no rule can be tightened. An optional field can be added."
            if type_version.live
            else "It is a draft, so anything can change."
        )
        return self._ask(
            request, form, f"Edit {type_version}", advice, type_version, type_version.version
        )

    @Action(
        "Make live",
        PERMISSION,
        when=lambda type_version: not type_version.live,
        question="New endpoints will be pinned to the newest live version, so check that every "
        "publisher supplies this one. A live version cannot become a draft again.",
        form=Previewed,
        initial=_draft,
    )
    def make_live(self, actor: audit.Actor, type_version: EventType) -> Done:
        with transaction.atomic():
            editing.lock()
            type_version.refresh_from_db()
            names = ("schema", "example", "description")
            content = {name: getattr(type_version, name) for name in names}
            editing.put(actor, type_version.name, type_version.version, live=True, **content)
        return Done("This version is live.")

    @Action(
        "Delete",
        PERMISSION,
        when=lambda type_version: not type_version.publications.exists(),
        question="No event was ever published in this version, so it can go. If it is the only "
        "one, its type goes too.",
        dangerous=True,
        initial=rehearsing(_delete),
    )
    def delete(self, actor: audit.Actor, type_version: EventType) -> Done:
        _delete(actor, type_version)
        return Done(f"{type_version} is deleted.", EventType)

    def state(self, type_version: EventType) -> str:
        return wording.badge(type_version.status.label, _TONES[type_version.status])

    def endpoints(self, type_version: EventType) -> str:
        return f"{vars(type_version)['endpoints']:,}"

    def _ask(
        self,
        request: HttpRequest,
        form: VersionForm,
        title: str,
        advice: str,
        origin: EventType | None,
        version: int,
    ) -> HttpResponse:
        def save(actor: audit.Actor) -> Done:
            values: dict[str, Any] = form.cleaned_data | {"version": version}
            name = origin.name if origin else values.pop("type")
            if values.pop("draft", False):
                values["live"] = False
            new = origin is None or origin.version != version
            saved, _ = editing.put(actor, name, new=new, **values)
            return Done(f"Saved {saved}.", saved)

        return form_pages.ask(
            request, form, save, origin or EventType, title=title, question=advice
        )


def _url(name: str, *arguments: object) -> str:
    return reverse(f"admin:webhooks_eventtype_{name}", args=arguments)


def _as_typed(type_version: EventType) -> dict[str, object]:
    entry = listing.alone(type_version)
    dates = {
        name: at.replace(tzinfo=None)
        for name in editing.DATES
        if (at := getattr(type_version, name))
    }
    return {
        "description": type_version.description,
        "lookup_fields": ", ".join(type_version.lookup_fields),
        "schema": entry.schema,
        "example": entry.example,
    } | {name: at.isoformat(" ") for name, at in dates.items()}
