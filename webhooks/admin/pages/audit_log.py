import re
from typing import Any, ClassVar

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from merchants.models import AuditEntry
from webhooks.admin import audit_targets, changes, display, fields
from webhooks.admin.records import RecordAdmin
from webhooks.admin.site import desk
from webhooks.history.paging import Window


class AuditFilters(fields.Filters):
    merchant = fields.MerchantId()
    target = fields.Line("Record", "id")
    person = fields.Line("Person or key")
    action = fields.Line("Action", "endpoint disabled")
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
class AuditEntryAdmin(RecordAdmin[AuditEntry]):
    section = "Administration"
    menu_order = 1
    intro = "Every change made here, through the API or by the service itself."
    newest_by = "created_at"
    filters = AuditFilters
    list_display = ("what", "who", "merchant", "summary", "created_at")
    labels: ClassVar = {"created_at": "When"}
    fields = ("who", "created_at", "merchant", "record", "details")

    def get_queryset(self, request: HttpRequest) -> QuerySet[AuditEntry]:
        return AuditEntry.objects.prefetch_related("merchant")

    def matching(self, request: HttpRequest, wanted: dict[str, Any]) -> QuerySet[AuditEntry]:
        # An action is typed as the page words it, or as it is stored.
        words = re.split(r"[\s._]+", wanted.pop("action", ""))
        conditions = [Q(action__icontains=word) for word in words if word]
        if person := wanted.pop("person", None):
            conditions.append(Q(actor__icontains=person))
        return super().matching(request, wanted).filter(*conditions)

    def rows(
        self, request: HttpRequest, wanted: dict[str, Any], window: Window
    ) -> list[AuditEntry]:
        return _with_links(request, super().rows(request, wanted, window))

    def get_object(
        self, request: HttpRequest, object_id: str, from_field: Any = None
    ) -> AuditEntry:
        return _with_links(request, [super().get_object(request, object_id)])[0]

    def heading(self, entry: AuditEntry) -> str:
        return changes.action_of(entry)

    def what(self, entry: AuditEntry) -> str:
        action = display.link(entry, changes.action_of(entry))
        return format_html("{}<small>{}</small>", action, vars(entry)["link"])

    def who(self, entry: AuditEntry) -> str:
        return format_html(
            '<span class="whole">{}</span> <small>{}</small>',
            entry.actor,
            entry.get_actor_kind_display(),
        )

    def record(self, entry: AuditEntry) -> str:
        url = display.list_url(AuditEntry, target=entry.target)
        return format_html('{} · <a href="{}">All its changes</a>', vars(entry)["link"], url)

    def details(self, entry: AuditEntry) -> str:
        return display.lines(changes.details_of(entry))

    @admin.display(description="Details")
    def summary(self, entry: AuditEntry) -> str:
        detail = changes.detail_of(entry)
        return detail and format_html('<span class="brief">{}</span>', detail)
