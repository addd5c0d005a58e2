from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from merchants.models import AuditEntry
from webhooks.admin import changes, display, fields
from webhooks.admin.records import RecordAdmin
from webhooks.admin.site import desk


class AuditFilters(fields.Filters):
    merchant = fields.MerchantId()
    target = fields.Line("Record", "id")


@admin.register(AuditEntry, site=desk)
class AuditEntryAdmin(RecordAdmin[AuditEntry]):
    section = "Administration"
    menu_order = 1
    intro = "Every change made here, through the API or by the service itself."
    filters = AuditFilters
    list_display = ("what", "who", "merchant", "summary", "when")
    fields = ("who", "when", "merchant", "record", "details")

    def get_queryset(self, request: HttpRequest) -> QuerySet[AuditEntry]:
        return AuditEntry.objects.prefetch_related("merchant")

    def heading(self, entry: AuditEntry) -> str:
        return changes.action_of(entry)

    def what(self, entry: AuditEntry) -> str:
        action = display.link(entry, changes.action_of(entry))
        return format_html('{}<small class="whole">{}</small>', action, entry.target)

    def who(self, entry: AuditEntry) -> str:
        return format_html(
            '<span class="whole">{}</span> <small>{}</small>',
            entry.actor,
            entry.get_actor_kind_display(),
        )

    def when(self, entry: AuditEntry) -> str:
        return display.moment(entry.created_at)

    def record(self, entry: AuditEntry) -> str:
        url = display.list_url(AuditEntry, target=entry.target)
        return format_html('<a href="{}">{}</a>', url, entry.target)

    def details(self, entry: AuditEntry) -> str:
        return display.lines(changes.details_of(entry))

    @admin.display(description="Details")
    def summary(self, entry: AuditEntry) -> str:
        detail = changes.detail_of(entry)
        return detail and format_html('<span class="brief">{}</span>', detail)
