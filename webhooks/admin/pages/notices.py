from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from webhooks.admin import display, fields, payloads
from webhooks.admin.records import RecordAdmin
from webhooks.admin.site import desk
from webhooks.models import Notice


class NoticeFilters(fields.Filters):
    merchant = fields.MerchantId()


@admin.register(Notice, site=desk)
class NoticeAdmin(RecordAdmin[Notice]):
    menu_order = 7
    title = "Emails"
    intro = "What we have written to merchants and operators."
    filters = NoticeFilters
    list_display = ("email", "to", "state", "created_at")
    fields = ("to", "state", "created_at", "sent_at", "last_error", "text")
    payload_fields = ("text",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Notice]:
        return Notice.objects.prefetch_related("merchant")

    def email(self, notice: Notice) -> str:
        return display.link(notice)

    def to(self, notice: Notice) -> object:
        return notice.merchant or "Operators"

    @admin.display(description="Status")
    def state(self, notice: Notice) -> str:
        return display.badge("Sent", "good") if notice.sent_at else display.badge("Waiting", "busy")

    def text(self, notice: Notice) -> str:
        return payloads.block(payloads.answered(notice.body))
