from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase
from django.urls import URLPattern

from merchants import api_keys, audit
from merchants.models import PLATFORM, ApiKey, AuditEntry, Merchant
from webhooks import history
from webhooks.admin import changes, display, fields
from webhooks.admin.actions import Action, Done, actor_of
from webhooks.admin.models import DeadLetter
from webhooks.admin.records import RecordAdmin
from webhooks.admin.site import desk
from webhooks.contract.refusals import Invalid
from webhooks.history.paging import Window
from webhooks.models import Delivery, Endpoint, Event
from webhooks.support import leaving, merchant_export

LATEST_EVENTS = 10
ERASE = "desk.erase"


class MerchantFilters(fields.Filters):
    name__icontains = fields.Line("Name contains")
    email__icontains = fields.Line("Email contains")


class Confirmation(forms.Form):
    id = fields.Line("The merchant's id", required=True, help_text="Type it, to confirm.")


@admin.register(Merchant, site=desk)
class MerchantAdmin(RecordAdmin[Merchant]):
    menu_order = 5
    intro = "The platform creates and changes merchants through the API."
    newest_by = "created_at"
    filters = MerchantFilters
    list_display = ("merchant", "id", "email", "created_at")
    fields = ("id", "email", "further_addresses", "created_at", "deleted_at")
    change_form_template = "desk/merchant.html"

    def get_urls(self) -> list[URLPattern]:
        return [self.route("<str:id>/export/", self.export, "export"), *super().get_urls()]

    def export(self, request: HttpRequest, id: str) -> HttpResponseBase:
        if not request.user.has_perm(ERASE) or request.method != "POST":
            raise PermissionDenied
        return merchant_export.response(actor_of(request), self.get_object(request, unquote(id)))

    @Action(
        "Delete and erase",
        ERASE,
        when=lambda merchant: not merchant.deleted_at and merchant.id != PLATFORM,
        form=Confirmation,
        question="Its keys and deliveries end at once, and all of its payloads, responses, secrets "
        "and addresses are erased. This cannot be undone, so export its data first.",
        dangerous=True,
    )
    def delete(self, actor: audit.Actor, merchant: Merchant, id: str) -> Done:
        if id != merchant.id:
            raise Invalid("is not this merchant's.", "id")
        return Done("The merchant is deleted.", leaving.delete(actor, merchant.id))

    def further_addresses(self, merchant: Merchant) -> str:
        return display.lines(merchant.notice_addresses)

    def heading(self, merchant: Merchant) -> str:
        return merchant.name

    def about(self, request: HttpRequest, merchant: Merchant) -> dict[str, Any]:
        lists = (Event, Delivery, DeadLetter, Endpoint, AuditEntry)
        return changes.of(request, merchant.id) | {
            "endpoints": Endpoint.objects.existing()
            .filter(merchant=merchant)
            .select_related("state")
            .order_by("created_at"),
            "events": history.events(merchant.id, Window(LATEST_EVENTS)),
            "lists": {
                model._meta.verbose_name_plural: display.list_url(model, merchant=merchant.id)
                for model in lists
            },
        }

    def merchant(self, merchant: Merchant) -> str:
        return display.link(merchant)


class KeyFilters(fields.Filters):
    merchant = fields.MerchantId()
    last_four = fields.Line("Ends with", "last four characters")


@admin.register(ApiKey, site=desk)
class ApiKeyAdmin(RecordAdmin[ApiKey]):
    section = "Administration"
    menu_order = 2
    intro = "Only a hash of each key is kept, so nobody can look one up."
    newest_by = "created_at"
    filters = KeyFilters
    list_display = ("key", "merchant", "state", "may", "last_used_at", "created_at")
    fields = (
        "id",
        "merchant",
        "name",
        "state",
        "may",
        "created_at",
        "last_used_at",
        "expires_at",
        "revoked_at",
    )

    def about(self, request: HttpRequest, key: ApiKey) -> dict[str, Any]:
        return changes.of(request, key.id)

    @Action(
        "Revoke",
        "desk.revoke_keys",
        when=lambda key: not key.revoked_at,
        question="Every request with this key will be refused from now on. This cannot be undone.",
        dangerous=True,
    )
    def revoke(self, actor: audit.Actor, key: ApiKey) -> Done:
        api_keys.revoke(actor, key)
        return Done("The key is revoked.")

    def key(self, key: ApiKey) -> str:
        return display.link(key)

    @admin.display(description="Status")
    def state(self, key: ApiKey) -> str:
        if key.revoked_at or key.expired:
            return display.badge("Revoked" if key.revoked_at else "Expired")
        return display.badge("Active", "good")

    @admin.display(description="Scopes")
    def may(self, key: ApiKey) -> str:
        return ", ".join(key.scopes)
