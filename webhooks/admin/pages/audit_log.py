from collections.abc import Sequence
from typing import Any, ClassVar

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from merchants.models import AuditEntry
from webhooks.admin import audit_targets, changes, display, fields
from webhooks.admin.exportable import ExportableAdmin
from webhooks.admin.site import desk
from webhooks.history.paging import Window
from webhooks.support import audit_export, audit_log


class AuditFilters(fields.Filters):
    merchant = fields.MerchantId()
    target = fields.Line("Record", "id")
    event = fields.Id("Event")
    person = fields.Line("Person or key", "whole name")
    action = fields.Line("Action", "payload read, replay")
    since = fields.Moment("From")
    until = fields.Moment("Until", end=True)


def _with_links(request: HttpRequest, entries: list[AuditEntry]) -> list[AuditEntry]:
    records = audit_targets.records_of(entries)
    for entry in entries:
        vars(entry)["link"], record = entry.target, records.get(entry)
        if record and desk.get_model_admin(type(record)).has_view_permission(request):
            vars(entry)["link"] = display.link(record, entry.target)
    return entries


@admin.register(AuditEntry, site=desk)
class AuditEntryAdmin(ExportableAdmin[AuditEntry]):
    section = "Administration"
    menu_order = 1
    intro = "Every change, sign-in, export and refusal, and who looked at which payloads."
    newest_by = "created_at"
    filters = AuditFilters
    list_display = ("what", "who", "whose", "summary", "created_at")
    labels: ClassVar = {"created_at": "When", "whose": "Merchant"}
    fields = ("who", "created_at", "merchant", "record", "details")
    csv_header = audit_export.HEADER

    def csv_row(self, request: HttpRequest, entry: AuditEntry) -> Sequence[object]:
        return audit_export.row(entry)

    def get_queryset(self, request: HttpRequest) -> QuerySet[AuditEntry]:
        return AuditEntry.objects.prefetch_related("merchant")

    def matching(self, request: HttpRequest, wanted: dict[str, Any]) -> QuerySet[AuditEntry]:
        names = {"merchant": "merchant_id", "event": "event_id", "person": "actor"}
        filters = {names.get(name, name): value for name, value in wanted.items()}
        return self.get_queryset(request).filter(audit_log.matching(**filters))

    def rows(
        self, request: HttpRequest, wanted: dict[str, Any], window: Window
    ) -> list[AuditEntry]:
        return _with_links(request, super().rows(request, wanted, window))

    def get_object(
        self, request: HttpRequest, object_id: str, from_field: Any = None
    ) -> AuditEntry:
        return _with_links(request, [super().get_object(request, object_id)])[0]

    def heading(self, entry: AuditEntry) -> str:
        return audit_log.action_of(entry)

    def what(self, entry: AuditEntry) -> str:
        action = display.link(entry, audit_log.action_of(entry))
        return format_html(
            '<div class="column">{}<small>{}</small></div>', action, vars(entry)["link"]
        )

    def who(self, entry: AuditEntry) -> str:
        return format_html(
            '<div class="column">{} <small>{}</small></div>',
            entry.actor,
            entry.get_actor_kind_display(),
        )

    def whose(self, entry: AuditEntry) -> str:
        return format_html('<div class="column">{}</div>', display.value(entry.merchant))

    def record(self, entry: AuditEntry) -> str:
        url = display.list_url(AuditEntry, target=entry.target)
        return format_html('{} · <a href="{}">All its entries</a>', vars(entry)["link"], url)

    def details(self, entry: AuditEntry) -> str:
        return display.lines(changes.details_of(entry))

    @admin.display(description="Details")
    def summary(self, entry: AuditEntry) -> str:
        detail = changes.detail_of(entry)
        return detail and format_html('<span class="brief">{}</span>', detail)
