from typing import ClassVar

from django.contrib import admin

from merchants import api_keys, audit
from merchants.models import ApiKey
from webhooks.admin import fields
from webhooks.admin.actions import Action, Done
from webhooks.admin.records import RecordAdmin
from webhooks.admin.site import desk
from webhooks.support import wording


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
    list_display = ("__str__", "merchant", "state", "may", "last_used_at", "created_at")
    labels: ClassVar = {"__str__": "Key"}
    logged_as = "id"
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

    def state(self, key: ApiKey) -> str:
        if key.revoked_at or key.expired:
            return wording.badge("Revoked" if key.revoked_at else "Expired")
        return wording.badge("Active", "good")

    @admin.display(description="Scopes")
    def may(self, key: ApiKey) -> str:
        return ", ".join(key.scopes)
