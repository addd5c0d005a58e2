from typing import Any, ClassVar

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html

from merchants import audit
from webhooks.admin import display, fields, selections
from webhooks.admin.actions import Action, Done, Page
from webhooks.admin.fields import Reason
from webhooks.admin.pages.inbound.forms import ProviderChoice
from webhooks.admin.records import RecordAdmin
from webhooks.admin.selections import selection_of
from webhooks.admin.site import desk
from webhooks.history.selections import Selection
from webhooks.inbound import keyring, relay, reruns, review
from webhooks.inbound.models import Receipt
from webhooks.models import BulkJob, Event
from webhooks.support import wording

Outcome = Receipt.Outcome
REVIEW = "inbound.review_receipt"

_TONES: dict[str, str] = {
    Outcome.HANDLED: "good",
    Outcome.IN_REVIEW: "warn",
    Outcome.DECLINED: "bad",
    Outcome.UNFIT: "bad",
}


class ReceiptFilters(fields.Filters):
    q = fields.Line("Id or SHA-256", "event or object id")
    provider = ProviderChoice()
    type = fields.Line("Event type")
    outcome = fields.OneOf("Outcome", Outcome.choices)
    signature = fields.OneOf("Signature", Receipt.Signature.choices)
    freshness = fields.OneOf("Freshness", Receipt.Freshness.choices)
    key_id = fields.Line("Key id")
    since = fields.Moment("From")
    until = fields.Moment("Until", end=True)

    @property
    def wanted(self) -> dict[str, Any]:
        wanted = super().wanted
        return wanted | ({"provider": wanted["provider"].name} if "provider" in wanted else {})


def _counted(receipts: QuerySet[Receipt]) -> str:
    return wording.counted(count, "event") if (count := receipts.count()) else ""


def _can_run_again(receipt: Receipt) -> bool:
    return receipt.outcome in Receipt.NOT_HANDLED and receipt.stored_body is not None


def _waits(receipt: Receipt) -> bool:
    return receipt.outcome == Outcome.IN_REVIEW


@admin.register(Receipt, site=desk)
class ReceiptAdmin(RecordAdmin[Receipt]):
    section = "Inbound"
    menu_order = 2
    intro = (
        "Each authentic event, once. A refused request leaves no receipt; "
        "its provider's page counts those."
    )
    newest_by = "received_at"
    filters = ReceiptFilters
    list_display = ("event", "provider", "state", "key", "timing", "received_at")
    labels: ClassVar = {"state": "Outcome"}
    fields = (
        "provider",
        "event_id",
        "event_type",
        "test",
        "business_object",
        "body_sha256",
        "key_id",
        "signature",
        "freshness",
        "signed_at",
        "received_at",
    )
    change_form_template = "desk/inbound/receipt.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Receipt]:
        return Receipt.objects.defer("body").prefetch_related("provider")

    def matching(self, request: HttpRequest, wanted: dict[str, Any]) -> QuerySet[Receipt]:
        return reruns.selected(self.get_queryset(request), selection_of(wanted))

    def about(self, request: HttpRequest, receipt: Receipt) -> dict[str, Any]:
        keys = keyring.live(receipt.provider, [receipt.key_id])
        return {
            "state": self.state(receipt),
            "tone": _TONES.get(receipt.outcome, ""),
            "waits": _waits(receipt),
            "can_run": _waits(receipt) or _can_run_again(receipt),
            "published": receipt.published_as
            and Event.objects.filter(id=receipt.published_as).first(),
            "key_retired": not any(key.created_at <= receipt.received_at for key in keys),
        }

    @Page("replay/", REVIEW, "Run all that match again", on_rows=True)
    def run_all(self, request: HttpRequest, wanted: dict[str, Any]) -> HttpResponse:
        def question(selection: Selection) -> tuple[str, list[str]]:
            return _counted(reruns.matching(selection)), [
                "This covers the events that were not handled and whose body is kept.",
                "The rule that matches each one now will run. This cannot be undone.",
            ]

        start = selections.start_job(BulkJob.Kind.RECEIPTS)
        return selections.confirm(self, request, wanted, "Run", question=question, act=start)

    @Page("dismiss/", REVIEW, "Dismiss all that match", on_rows=True)
    def dismiss_all(self, request: HttpRequest, wanted: dict[str, Any]) -> HttpResponse:
        def question(selection: Selection) -> tuple[str, list[str]]:
            return _counted(reruns.matching(selection).filter(outcome=Outcome.UNFIT)), [
                "This covers the events that did not fit.",
                "They will no longer raise an alert, and will be pruned like ignored events.",
            ]

        def dismiss(actor: audit.Actor, selection: Selection, reason: str) -> Done:
            count = reruns.dismiss_all(selection, actor, reason)
            return Done(f"Dismissed {wording.counted(count, 'event')}.")

        return selections.confirm(
            self, request, wanted, "Dismiss", question=question, act=dismiss, form=Reason
        )

    @Action(
        "Approve",
        REVIEW,
        when=_waits,
        question="Its rule will run as if it had come on time. This cannot be undone.",
    )
    def approve(self, actor: audit.Actor, receipt: Receipt) -> Done:
        decided = review.approve(receipt, actor)
        if decided.outcome == Outcome.HANDLED:
            return Done("It is approved and handled.")
        return Done("It is approved, but had no effect.", level=messages.WARNING)

    @Action(
        "Reject",
        REVIEW,
        when=_waits,
        question="Its body will be erased, and any further copy will be a duplicate. "
        "This cannot be undone.",
        form=Reason,
        dangerous=True,
    )
    def reject(self, actor: audit.Actor, receipt: Receipt, reason: str) -> Done:
        review.decline(receipt, actor, reason)
        return Done("It is rejected.")

    @Action(
        "Run again",
        REVIEW,
        when=_can_run_again,
        question="The rule that matches it now will run. This cannot be undone.",
    )
    def run_again(self, actor: audit.Actor, receipt: Receipt) -> Done:
        if reruns.run_again(receipt, actor).outcome == Outcome.HANDLED:
            return Done("It is handled.")
        return Done("It was run again, but had no effect.", level=messages.WARNING)

    @Action(
        "Dismiss",
        REVIEW,
        when=lambda receipt: receipt.outcome == Outcome.UNFIT,
        question="It will no longer raise an alert, and will be pruned like an ignored event.",
        form=Reason,
    )
    def dismiss(self, actor: audit.Actor, receipt: Receipt, reason: str) -> Done:
        reruns.dismiss(receipt, actor, reason)
        return Done("It is dismissed.")

    @Action(
        "Forward again",
        "inbound.change_forward",
        when=lambda receipt: hasattr(receipt, "forward") and receipt.forward.sent_at,
        question="The task will get the same message again, with the same idempotency key.",
    )
    def forward_again(self, actor: audit.Actor, receipt: Receipt) -> Done:
        relay.send_again(receipt, actor)
        return Done("It is queued again.")

    def event(self, receipt: Receipt) -> str:
        kind = f"{receipt.event_type}, a test" if receipt.test else receipt.event_type
        return format_html("{}<small>{}</small>", display.link(receipt), kind)

    def state(self, receipt: Receipt) -> str:
        return wording.badge(receipt.get_outcome_display(), _TONES.get(receipt.outcome, ""))

    @admin.display(description="Signature")
    def key(self, receipt: Receipt) -> str:
        return format_html("{}<small>{}</small>", receipt.get_signature_display(), receipt.key_id)

    @admin.display(description="Freshness")
    def timing(self, receipt: Receipt) -> str:
        if receipt.freshness == Receipt.Freshness.FRESH:
            return "Fresh"
        return f"Late, {wording.span(receipt.received_at - receipt.signed_at)} old"

    def business_object(self, receipt: Receipt) -> str:
        url = display.list_url(Receipt, q=receipt.object_id)
        return receipt.object_id and format_html('<a href="{}">{}</a>', url, receipt.object_id)
