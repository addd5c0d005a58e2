from typing import ClassVar

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from webhooks.admin import fields, payloads
from webhooks.admin.records import RecordAdmin
from webhooks.admin.site import desk
from webhooks.models import Notice
from webhooks.support import wording


class NoticeFilters(fields.Filters):
    merchant = fields.MerchantId()


@admin.register(Notice, site=desk)
class NoticeAdmin(RecordAdmin[Notice]):
    menu_order = 7
    title = "Emails"
    intro = "What we have written to merchants and operators."
    filters = NoticeFilters
    list_display = ("__str__", "to", "state", "created_at")
    labels: ClassVar = {"__str__": "Email"}
    fields = ("to", "state", "created_at", "sent_at", "last_error", "text")
    payload_fields = ("text",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Notice]:
        return Notice.objects.prefetch_related("merchant")

    def to(self, notice: Notice) -> object:
        return notice.merchant or "Operators"

    def state(self, notice: Notice) -> str:
        return wording.badge("Sent", "good") if notice.sent_at else wording.badge("Waiting", "busy")

    def text(self, notice: Notice) -> str:
        return payloads.block(payloads.answered(notice.body))
