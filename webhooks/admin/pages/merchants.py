from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from merchants import api_keys, audit
from merchants.models import ApiKey, AuditEntry, Merchant
from webhooks import history
from webhooks.admin import changes, display, fields
from webhooks.admin.actions import Action, Done
from webhooks.admin.models import DeadLetter
from webhooks.admin.records import RecordAdmin
from webhooks.admin.site import desk
from webhooks.history.paging import Window
from webhooks.models import Delivery, Endpoint, Event

LATEST_EVENTS = 10


class MerchantFilters(fields.Filters):
    name__icontains = fields.Line("Name contains")
    email__icontains = fields.Line("Email contains")


@admin.register(Merchant, site=desk)
class MerchantAdmin(RecordAdmin[Merchant]):
    menu_order = 5
    intro = "The platform creates and changes merchants through the API."
    newest_by = "created_at"
    filters = MerchantFilters
    list_display = ("merchant", "id", "email", "created_at")
    fields = ("id", "email", "created_at")
    change_form_template = "desk/merchant.html"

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
    list_display = ("key", "merchant", "state", "last_used_at", "created_at")
    fields = ("id", "merchant", "name", "state", "created_at", "last_used_at", "revoked_at")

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
        return display.badge("Revoked") if key.revoked_at else display.badge("Active", "good")
