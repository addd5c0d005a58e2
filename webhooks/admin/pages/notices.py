from typing import ClassVar

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from webhooks.admin import display, fields, payloads
from webhooks.admin.records import RecordAdmin
from webhooks.admin.site import desk
from webhooks.models import Notice
from webhooks.support import wording

Outcome = Notice.Outcome

# The tone of each outcome's badge, and what staff are told about it.
_OUTCOMES = {
    Outcome.SENT: ("good", "The mail server took it."),
    Outcome.PARTLY_SENT: ("warn", "The mail server refused some of its addresses."),
    Outcome.NO_ADDRESS: ("bad", "It had no address, as when WEBHOOKS_OPS_EMAILS is not set."),
    Outcome.NO_MAIL_SERVER: ("bad", "EMAIL_URL named no mail server, so nobody received it."),
}


class NoticeFilters(fields.Filters):
    merchant = fields.MerchantId()


@admin.register(Notice, site=desk)
class NoticeAdmin(RecordAdmin[Notice]):
    menu_order = 7
    title = "Emails"
    intro = "What we have written to merchants and operators."
    filters = NoticeFilters
    list_display = ("__str__", "to", "state", "created_at")
    labels: ClassVar = {"__str__": "Email", "to": "For", "addresses": "Sent to", "sent": "Sent at"}
    fields = (
        "to",
        "state",
        "what_happened",
        "addresses",
        "created_at",
        "sent",
        "last_error",
        "text",
    )
    payload_fields = ("text",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Notice]:
        return Notice.objects.prefetch_related("merchant")

    def to(self, notice: Notice) -> object:
        return notice.merchant or "Operators"

    def state(self, notice: Notice) -> str:
        if notice.outcome:
            outcome = Outcome(notice.outcome)
            return wording.badge(outcome.label, _OUTCOMES[outcome][0])
        return wording.badge("Not recorded") if notice.sent_at else wording.badge("Waiting", "busy")

    def what_happened(self, notice: Notice) -> str:
        if notice.outcome:
            return _OUTCOMES[Outcome(notice.outcome)][1]
        if notice.sent_at:
            return "An earlier release handled it, and did not record whether anyone got it."
        return "It is tried until a mail server takes it."

    def addresses(self, notice: Notice) -> str:
        return display.lines(notice.sent_to)

    def sent(self, notice: Notice) -> str:
        return wording.moment(notice.sent_at if notice.sent_to else None)

    def text(self, notice: Notice) -> str:
        return payloads.block(wording.answered(notice.body))
