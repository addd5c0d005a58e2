from dataclasses import asdict
from typing import Any, ClassVar

from django import forms
from django.contrib import admin
from django.db.models import Prefetch, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html

from merchants import audit
from webhooks.admin import display, fields, form_pages
from webhooks.admin.actions import Action, Done, Page, rehearsing
from webhooks.admin.records import RecordAdmin
from webhooks.admin.site import desk
from webhooks.contract import compatibility
from webhooks.endpoints import profiles
from webhooks.forms.editing import Editing
from webhooks.history.paging import Window
from webhooks.models import Endpoint, Profile
from webhooks.support import wording

PERMISSION = "webhooks.change_profile"


class SettingsForm(Editing, forms.Form):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        for name, meaning in compatibility.MEANINGS.items():
            if choices := compatibility.CHOICES.get(name):
                self.fields[name] = forms.ChoiceField(choices=zip(choices, choices, strict=True))
            else:
                # A space can be part of a separator or of the signed string.
                self.fields[name] = forms.CharField(required=False, strip=False)
            self.fields[name].help_text = meaning


class NewProfileForm(SettingsForm):
    name = fields.Line("Name", required=True)


@admin.register(Profile, site=desk)
class ProfileAdmin(RecordAdmin[Profile]):
    section = "Platform"
    menu_order = 3
    intro = "An endpoint on one is also signed as its merchant's old code expects."
    list_display = ("__str__", "signature_header", "on_it")
    labels: ClassVar = {"__str__": "Profile"}
    logged_as = "audit_name"
    fields = ("on_it", "settings_in_words")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Profile]:
        return Profile.objects.prefetch_related(
            Prefetch("endpoints", Endpoint.objects.only("profile"))
        )

    def rows(self, request: HttpRequest, wanted: dict[str, Any], window: Window) -> list[Profile]:
        return list(self.get_queryset(request))

    def audit_name(self, profile: Profile) -> str:
        return profiles.target(profile.name)

    @Page("-/new/", PERMISSION, "New profile…")
    def new(self, request: HttpRequest) -> HttpResponse:
        form = NewProfileForm(form_pages.posted(request), initial=asdict(compatibility.Style("")))
        return form_pages.ask(
            request,
            form,
            lambda actor: Done(
                "It is saved.", profiles.put(actor, new=True, **form.cleaned_data)[0]
            ),
            Profile,
            title="New compatibility profile",
            question="Describe how the system that you are leaving signs its requests.",
        )

    @Action(
        "Edit",
        PERMISSION,
        form=SettingsForm,
        initial=lambda profile: asdict(profile.style),
        question="A change applies at once to every endpoint that is on this profile.",
    )
    def edit(self, actor: audit.Actor, profile: Profile, **settings: Any) -> Done:
        profiles.put(actor, profile.name, **settings)
        return Done("It is saved.")

    @Action(
        "Delete",
        PERMISSION,
        question="This cannot be undone.",
        dangerous=True,
        initial=rehearsing(lambda actor, profile: profiles.delete(actor, profile.name)),
    )
    def delete(self, actor: audit.Actor, profile: Profile) -> Done:
        profiles.delete(actor, profile.name)
        return Done("It is deleted.", Profile)

    def signature_header(self, profile: Profile) -> str:
        return profile.style.signature_header

    @admin.display(description="Still on it")
    def on_it(self, profile: Profile) -> str:
        count = wording.counted(profile.endpoints.count(), "endpoint")
        return format_html(
            '<a href="{}">{}</a>', display.list_url(Endpoint, profile=profile), count
        )

    @admin.display(description="Settings")
    def settings_in_words(self, profile: Profile) -> str:
        return display.lines(
            format_html("{}: <code>{}</code>", name.replace("_", " ").capitalize(), value)
            for name, value in asdict(profile.style).items()
            if value
        )
