from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils import timezone
from django.utils.html import format_html

from merchants import audit
from webhooks.admin import display, fields
from webhooks.admin.actions import Action, Done, actor_of
from webhooks.admin.form_pages import posted
from webhooks.admin.pages.inbound.forms import ProviderChoice
from webhooks.admin.records import RecordAdmin
from webhooks.admin.replayable import describe, selection_of
from webhooks.admin.site import desk
from webhooks.history.selections import Selection
from webhooks.inbound import keyring, relay, reruns, review
from webhooks.inbound.models import Receipt
from webhooks.models import BulkJob, Event
from webhooks.support import jobs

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


class ReasonForm(forms.Form):
    reason = fields.Line("Reason", required=True)


class SelectionForm(forms.Form):
    # Receipts that arrive while the question is on the screen were not in its count.
    counted_at = forms.DateTimeField(
        widget=forms.HiddenInput, initial=lambda: timezone.now().isoformat()
    )


class DismissSelectionForm(SelectionForm, ReasonForm):
    pass


def _can_run_again(receipt: Receipt) -> bool:
    return receipt.outcome in Receipt.NOT_HANDLED and receipt.body is not None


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
    buttons_need_rows = True

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("replay/", self.run_all, "replay"),
            self.route("dismiss/", self.dismiss_all, "dismiss"),
            *super().get_urls(),
        ]

    def list_buttons(self, request: HttpRequest) -> dict[str, str]:
        if not request.user.has_perm(REVIEW):
            return {}
        return {
            "Run all that match again": self.filtered_url(request, "replay"),
            "Dismiss all that match": self.filtered_url(request, "dismiss"),
        }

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

    def run_all(self, request: HttpRequest) -> HttpResponse:
        def start(selection: Selection) -> str:
            return display.url_of(jobs.start(actor_of(request), BulkJob.Kind.RECEIPTS, selection))

        return self._confirm(
            request,
            SelectionForm(posted(request)),
            reruns.matching,
            start,
            title="Run again",
            note="This covers the events that were not handled and whose body is kept. "
            "The rule that matches each one now will run. This cannot be undone.",
        )

    def dismiss_all(self, request: HttpRequest) -> HttpResponse:
        form = DismissSelectionForm(posted(request))

        def dismiss(selection: Selection) -> str:
            count = reruns.dismiss_all(selection, actor_of(request), form.cleaned_data["reason"])
            messages.success(request, f"Dismissed {display.counted(count, 'event')}.")
            return display.list_url(Receipt)

        return self._confirm(
            request,
            form,
            lambda selection: reruns.matching(selection).filter(outcome=Outcome.UNFIT),
            dismiss,
            title="Dismiss",
            note="This covers the events that did not fit. They will no longer raise an alert, "
            "and will be pruned like ignored events.",
        )

    def _confirm(
        self,
        request: HttpRequest,
        form: SelectionForm,
        covered: Callable[[Selection], QuerySet[Receipt]],
        act: Callable[[Selection], str],
        **context: str,
    ) -> HttpResponse:
        """Ask about the receipts that match the list's filters. `act` returns the next URL."""
        if not request.user.has_perm(REVIEW):
            raise PermissionDenied
        filters = self.filters(request.GET)
        if not filters.is_valid():
            return self.changelist_view(request)
        wanted = filters.wanted
        if form.is_valid():
            counted_at = form.cleaned_data["counted_at"]
            until = min(wanted.get("until", counted_at), counted_at)
            return redirect(act(selection_of(wanted | {"until": until})))
        selection = selection_of(wanted)
        count = covered(selection).count()
        return self.render(
            request,
            "desk/inbound/confirm_selection.html",
            form=form,
            selection=describe(selection),
            count=count and display.counted(count, "event"),
            **context,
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
        form=ReasonForm,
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
        form=ReasonForm,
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

    @admin.display(description="Outcome")
    def state(self, receipt: Receipt) -> str:
        return display.badge(receipt.get_outcome_display(), _TONES.get(receipt.outcome, ""))

    @admin.display(description="Signature")
    def key(self, receipt: Receipt) -> str:
        return format_html("{}<small>{}</small>", receipt.get_signature_display(), receipt.key_id)

    @admin.display(description="Freshness")
    def timing(self, receipt: Receipt) -> str:
        if receipt.freshness == Receipt.Freshness.FRESH:
            return "Fresh"
        return f"Late, {display.span(receipt.received_at - receipt.signed_at)} old"

    def business_object(self, receipt: Receipt) -> str:
        url = display.list_url(Receipt, q=receipt.object_id)
        return receipt.object_id and format_html('<a href="{}">{}</a>', url, receipt.object_id)
