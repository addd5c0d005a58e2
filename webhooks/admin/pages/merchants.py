from datetime import datetime
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.core.validators import validate_email
from django.db.models import Model
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.utils import timezone

from merchants import accounts, api_keys, audit
from merchants.models import PLATFORM, ApiKey, AuditEntry, Merchant
from merchants.models.merchant import MAX_ENDPOINT_LIMIT
from webhooks.admin import display, fields, form_pages
from webhooks.admin.actions import Action, Done, Page, actor_of
from webhooks.admin.models import DeadLetter
from webhooks.admin.records import RecordAdmin
from webhooks.admin.site import desk
from webhooks.contract.refusals import Conflict, Invalid
from webhooks.endpoints import limits
from webhooks.forms.editing import Editing
from webhooks.history import lookups
from webhooks.history.paging import Window
from webhooks.models import Delivery, Endpoint, Event
from webhooks.portal import visits
from webhooks.support import leaving, merchant_export, parenting

LATEST_EVENTS = 10
ERASE = "desk.erase"
ADMIT = "desk.admit_merchants"


class MerchantFilters(fields.Filters):
    name__icontains = fields.Line("Name contains")
    email__icontains = fields.Line("Email contains")
    parent = fields.MerchantId("Parent")


class NameAndEmail(forms.Form):
    name = fields.Line("Name", required=True, limit=255)
    email = fields.Line(
        "Email",
        required=True,
        limit=254,
        validators=[validate_email],
        help_text="Where notices about failing endpoints go.",
    )


class Correction(Editing, NameAndEmail):
    pass


class NewMerchant(NameAndEmail):
    field_order = ("id",)
    id = fields.Line(
        "Id",
        required=True,
        limit=255,
        validators=Merchant._meta.pk.validators,
        help_text="The platform's own id for it, which its events will name. It cannot change.",
    )
    parent = fields.MerchantId("Parent", help_text="Only for a marketplace's seller.")


class ParentChoice(Editing, forms.Form):
    parent = fields.MerchantId("Parent", help_text="Leave it empty for none.")


class NewKey(forms.Form):
    name = fields.Line("Name", limit=255, help_text="What will use it.")
    read_only = forms.BooleanField(label="It can only read", required=False)
    expires_at = fields.Moment("Expiry", end=True, help_text="In UTC. Leave it empty for never.")

    def clean_expires_at(self) -> datetime | None:
        time: datetime | None = self.cleaned_data["expires_at"]
        if time and time <= timezone.now():
            raise forms.ValidationError("“Expiry” is in the past.")
        return time


class NewLink(forms.Form):
    user = fields.Line("For whom", required=True, limit=120, help_text="The audit log names them.")
    read_only = forms.BooleanField(label="They can only look", required=False)


class EndpointLimit(Editing, forms.Form):
    endpoint_limit = forms.IntegerField(help_text=f"From 1 to {MAX_ENDPOINT_LIMIT}.")


def _exists(merchant: Merchant) -> bool:
    return not merchant.deleted_at and merchant.id != PLATFORM


def _existing(merchant: Merchant) -> Merchant:
    if not _exists(merchant):
        raise Conflict("This merchant has been deleted, or is the platform's own account.")
    return merchant


class Confirmation(forms.Form):
    id = fields.Line("The merchant's id", required=True, help_text="Type it, to confirm.")


@admin.register(Merchant, site=desk)
class MerchantAdmin(RecordAdmin[Merchant]):
    menu_order = 5
    intro = "Usually the platform creates and changes merchants through the API."
    newest_by = "created_at"
    filters = MerchantFilters
    list_display = ("__str__", "id", "email", "created_at")
    logged_as = "id"
    fields = (
        "id",
        "email",
        "further_addresses",
        "endpoint_limit",
        "parent",
        "created_at",
        "deleted_at",
    )
    change_form_template = "desk/merchant.html"

    @Page("-/new/", ADMIT, "New merchant…")
    def new(self, request: HttpRequest) -> HttpResponse:
        form = NewMerchant(form_pages.posted(request))

        def create(actor: audit.Actor) -> Done:
            try:
                return Done(
                    "The merchant is created.", parenting.create(actor, **form.cleaned_data)
                )
            except accounts.MerchantExists:
                raise Conflict("is taken, perhaps by a deleted merchant.", "id") from None

        return form_pages.ask(request, form, create, Merchant, title="New merchant")

    @Action(
        "Change name or email",
        ADMIT,
        when=_exists,
        form=Correction,
        initial=lambda merchant: {"name": merchant.name, "email": merchant.email},
        question="If the platform keeps these up to date through the API, change them there too.",
    )
    def correct(self, actor: audit.Actor, merchant: Merchant, name: str, email: str) -> Done:
        accounts.update(actor, _existing(merchant), name=name, email=email)
        return Done("It is saved.")

    @Action(
        "New API key",
        ADMIT,
        when=_exists,
        form=NewKey,
        question="A key can read the merchant's payloads and, unless it can only read, "
        "change where its events go.",
    )
    def issue_key(
        self, actor: audit.Actor, merchant: Merchant, name: str | None, **limits: Any
    ) -> Done:
        _, token = api_keys.issue(actor, _existing(merchant), name or "", **limits)
        return Done(
            "This is the new key. We keep only its hash, so it cannot be shown again.", secret=token
        )

    @Action(
        "Portal link",
        visits.STAFF_PERMISSION,
        when=_exists,
        form=NewLink,
        question="Whoever opens it can do what the merchant's key can, so be sure who is asking.",
    )
    def invite(self, actor: audit.Actor, merchant: Merchant, user: str, read_only: bool) -> Done:
        link = visits.invite(actor, _existing(merchant), None, user, read_only=read_only)
        return Done(
            f"This link works once, until {link.expires_at:%Y-%m-%d %H:%M:%S} UTC.", secret=link.url
        )

    @Action(
        "Set parent",
        ADMIT,
        when=_exists,
        form=ParentChoice,
        initial=lambda merchant: {"parent": merchant.parent_id},
        question="A parent can read and receive every event that is published for this merchant "
        "from now on. What is waiting for its former parent is cancelled.",
    )
    def set_parent(self, actor: audit.Actor, merchant: Merchant, parent: str | None) -> Done:
        parenting.set_parent(actor, merchant, parent)
        return Done(f"Its parent is {parent}." if parent else "It has no parent.")

    @Action(
        "Set endpoint limit",
        ADMIT,
        when=lambda merchant: not merchant.deleted_at,
        form=EndpointLimit,
        initial=lambda merchant: {"endpoint_limit": merchant.endpoint_limit},
        question="Each of its events can go to this many endpoints. Lowering it deletes none.",
    )
    def set_limit(self, actor: audit.Actor, merchant: Merchant, endpoint_limit: int) -> Done:
        accounts.update(actor, merchant, endpoint_limit=limits.checked(endpoint_limit))
        if merchant.deleted_at:
            raise Conflict("This merchant has been deleted.")
        return Done(f"Its endpoint limit is {merchant.endpoint_limit}.")

    @Page("<str:id>/export/", ERASE)
    def export(self, request: HttpRequest, id: str) -> HttpResponseBase:
        merchant = self.get_object(request, unquote(id))
        if request.method != "POST":
            return redirect(display.url_of(merchant))
        return merchant_export.response(actor_of(request), merchant)

    @Action(
        "Delete and erase",
        ERASE,
        when=_exists,
        form=Confirmation,
        question="Its keys and deliveries end at once, and all of its payloads, responses, secrets "
        "and addresses are erased. This cannot be undone, so export its data first.",
        dangerous=True,
    )
    def delete(self, actor: audit.Actor, merchant: Merchant, id: str) -> Done:
        if id != merchant.id:
            raise Invalid(f"To delete this merchant, type its id, which is {merchant.id}.", "id")
        return Done("The merchant is deleted.", leaving.delete(actor, merchant.id))

    def further_addresses(self, merchant: Merchant) -> str:
        return display.lines(merchant.notice_addresses)

    def about(self, request: HttpRequest, merchant: Merchant) -> dict[str, Any]:
        lists: list[type[Model]] = [Event, Delivery, DeadLetter, Endpoint, AuditEntry]
        if request.user.has_perm("merchants.view_apikey"):
            lists.append(ApiKey)
        return {
            "endpoints": Endpoint.objects.existing()
            .filter(merchant=merchant)
            .select_related("state")
            .order_by("created_at"),
            "events": lookups.events(merchant.id, Window(LATEST_EVENTS)),
            "erasure": merchant.deleted_at and leaving.job_of(merchant.id),
            "children": merchant.children.count(),
            "children_url": display.list_url(Merchant, parent=merchant.id),
            "lists": {
                model._meta.verbose_name_plural: display.list_url(model, merchant=merchant.id)
                for model in lists
            },
        }
