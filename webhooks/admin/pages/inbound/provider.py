import json
from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import URLPattern
from django.utils.decorators import method_decorator
from django.utils.html import format_html
from django.views.decorators.debug import sensitive_post_parameters, sensitive_variables

from webhooks.admin import changes, display
from webhooks.admin.pages.inbound.editing import EditableAdmin, posted
from webhooks.admin.pages.inbound.forms import KeyForm, ProviderForm, RuleForm
from webhooks.admin.site import desk
from webhooks.inbound import counts, keyring, monitoring, providers
from webhooks.inbound.models import Key, LateException, Provider, Receipt, Rule
from webhooks.inbound.rejections import Reason
from webhooks.models import Tally

KEYS_SHOWN = 10
COUNTED = timedelta(hours=24)
ADVICE: dict[str, str] = {
    Reason.TOO_LARGE: "The body is over 1 MiB.",
    Reason.UNKNOWN_PROVIDER: "The provider is unknown or disabled.",
    Reason.MALFORMED_HEADER: "A header is missing or malformed. Is the scheme right?",
    Reason.UNKNOWN_VERSION: "It is signed only in a version that we do not know.",
    Reason.INCOMPLETE_COVERAGE: "The signature leaves out the method, target or digest.",
    Reason.UNKNOWN_KEY: "We do not have its key. Has the provider rotated?",
    Reason.RETIRED_KEY: "It names a retired key.",
    Reason.BAD_SIGNATURE: "The signature does not match: a wrong key, or an altered request.",
    Reason.ID_MISMATCH: "The id in the header is not the body's.",
    Reason.LATE: "It is authentic but too old, and no exception allows it.",
    Reason.FUTURE: "It is signed in the future. Check both clocks.",
    Reason.MALFORMED_BODY: "The body is not JSON, or the paths find no id or type in it.",
    counts.FAILED: "It failed on our side, and the provider was told to retry. See the web log.",
}


@admin.register(Provider, site=desk)
class ProviderAdmin(EditableAdmin[Provider]):
    menu_order = 1
    intro = "Those who send webhooks to us. Each has its own address, keys and rules."
    list_display = ("provider", "scheme", "state", "unfit", "waiting", "last_event")
    fields = (
        "address",
        "scheme",
        "tolerance",
        "retry_horizon",
        "retention",
        "event_id_path",
        "event_type_path",
        "acts_on_tests",
        "success_answer",
    )
    change_form_template = "desk/inbound/provider.html"
    edit_permission = "inbound.change_provider"
    add_label = "Add a provider"

    def get_urls(self) -> list[URLPattern]:
        return [
            self.form_route("<int:id>/settings/", self.change_settings),
            self.form_route("<int:id>/keys/new/", self.add_key),
            self.form_route("<int:id>/keys/<int:key>/retire/", self.retire_key),
            self.form_route("<int:id>/rules/new/", self.add_rule),
            self.form_route("<int:id>/rules/<int:rule>/", self.change_rule),
            self.form_route("<int:id>/rules/<int:rule>/remove/", self.remove_rule),
            *super().get_urls(),
        ]

    def about(self, request: HttpRequest, provider: Provider) -> dict[str, Any]:
        keys = provider.keys.order_by(F("expires_at").desc(nulls_first=True))[:KEYS_SHOWN]
        rules = provider.rules.order_by("event_type")
        return changes.of(request, provider.route) | {
            "state": self.state(provider),
            "lack": _lack(provider),
            "waiting": self.waiting(provider, "waiting for review"),
            "unfit": self.unfit(provider),
            "keys": [(key, _last_use(key)) for key in keys],
            "rules": [(r, json.dumps(r.options, ensure_ascii=False)) for r in rules],
            "requests": _requests(provider),
            "receipts_url": display.list_url(Receipt, provider=provider.id),
            "exceptions_url": display.list_url(LateException, provider=provider.id),
        }

    def new(self, request: HttpRequest) -> HttpResponse:
        form = ProviderForm(posted(request))
        return self.edit(
            request,
            form,
            lambda actor: providers.save(form.instance, actor),
            title=self.add_label,
            done="The provider is added.",
        )

    def change_settings(self, request: HttpRequest, id: int) -> HttpResponse:
        form = ProviderForm(posted(request), instance=get_object_or_404(Provider, id=id))
        return self.edit(
            request,
            form,
            lambda actor: providers.save(form.instance, actor),
            record=form.instance,
            title="Change settings",
            done="The settings are saved.",
        )

    @method_decorator(sensitive_post_parameters())
    @sensitive_variables()
    def add_key(self, request: HttpRequest, id: int) -> HttpResponse:
        provider = get_object_or_404(Provider, id=id)
        form = KeyForm(provider, posted(request))
        return self.edit(
            request,
            form,
            lambda actor: keyring.add(provider, actor=actor, **form.cleaned_data),
            record=provider,
            title="Add a key",
            done="The key is now the current one.",
        )

    def retire_key(self, request: HttpRequest, id: int, key: int) -> HttpResponse:
        retiring = get_object_or_404(Key, provider=id, id=key)
        return self.edit(
            request,
            forms.Form(posted(request)),
            lambda actor: keyring.retire(retiring, actor),
            record=retiring.provider,
            title="Retire the key",
            question=f"The key “{retiring}” will be erased, and what is signed with it will be "
            "refused. This cannot be undone.",
            dangerous=True,
            done=f"{retiring} is retired.",
        )

    def add_rule(self, request: HttpRequest, id: int) -> HttpResponse:
        rule = Rule(provider=get_object_or_404(Provider, id=id))
        return self._edit_rule(request, rule, "Add a rule")

    def change_rule(self, request: HttpRequest, id: int, rule: int) -> HttpResponse:
        stored = get_object_or_404(Rule, provider=id, id=rule)
        return self._edit_rule(request, stored, "Change the rule")

    def remove_rule(self, request: HttpRequest, id: int, rule: int) -> HttpResponse:
        stored = get_object_or_404(Rule, provider=id, id=rule)
        return self.edit(
            request,
            forms.Form(posted(request)),
            lambda actor: providers.remove_rule(stored, actor),
            record=stored.provider,
            title="Remove the rule",
            question=f"Unless another rule matches, {stored.event_type} will be acknowledged and "
            "ignored, and the provider will not send those events again.",
            dangerous=True,
            done="The rule is removed.",
        )

    def _edit_rule(self, request: HttpRequest, rule: Rule, title: str) -> HttpResponse:
        return self.edit(
            request,
            RuleForm(posted(request), instance=rule),
            lambda actor: providers.save_rule(rule, actor),
            record=rule.provider,
            title=title,
            done="The rule is saved.",
        )

    def provider(self, provider: Provider) -> str:
        return display.link(provider)

    @admin.display(description="Status")
    def state(self, provider: Provider) -> str:
        if not provider.enabled:
            return display.badge("Disabled", "warn")
        if _lack(provider):
            return display.badge("Not ready", "warn")
        return display.badge("Receiving", "good")

    @admin.display(description="Late deliveries")
    def waiting(self, provider: Provider, label: str = "in review") -> str:
        return _link_to_receipts(provider, Receipt.Outcome.IN_REVIEW, label)

    @admin.display(description="Did not fit")
    def unfit(self, provider: Provider) -> str:
        return _link_to_receipts(provider, Receipt.Outcome.UNFIT, "to run again or dismiss")

    def last_event(self, provider: Provider) -> object:
        times = provider.receipts.values_list("received_at", flat=True)
        return times.order_by("-received_at").first()

    def address(self, provider: Provider) -> str:
        return provider.url

    def tolerance(self, provider: Provider) -> str:
        return f"{provider.tolerance_seconds:,} s"

    def retry_horizon(self, provider: Provider) -> str:
        return f"{provider.retry_horizon_hours:,} h"

    @admin.display(description="Receipts are kept")
    def retention(self, provider: Provider) -> str:
        window = display.counted(provider.reversal_window_days, "day")
        return f"{display.span(provider.retention)}, with a reversal window of {window}"

    def success_answer(self, provider: Provider) -> str:
        return f"{provider.success_status} {provider.success_body}"


def _link_to_receipts(provider: Provider, outcome: str, label: str) -> str:
    count = provider.receipts.filter(outcome=outcome).count()
    url = display.list_url(Receipt, provider=provider.id, outcome=outcome)
    return format_html('<a href="{}">{} {}</a>', url, f"{count:,}", label) if count else ""


def _lack(provider: Provider) -> str:
    """What keeps its events from being acted on, if anything."""
    has_rules, has_key = provider.rules.exists(), keyring.live(provider)
    if not provider.enabled:
        return "It is disabled, so every request is refused."
    if not has_key:
        return "It has no key in use, so every request is refused."
    return "" if has_rules else "It has no rule, so every event is ignored until it is run again."


def _requests(provider: Provider) -> list[tuple[str, str, str, int]]:
    """Rows of a badge, what happened, the metric's label for a refusal, and a count."""
    accepted = monitoring.requests_to(provider.name, Tally.Metric.INBOUND_ACCEPTED, COUNTED)
    rejected = monitoring.requests_to(provider.name, Tally.Metric.INBOUND_REJECTED, COUNTED)
    good, bad = display.badge("Accepted", "good"), display.badge("Refused", "bad")
    return [
        *((good, name.replace("_", " "), "", count) for name, count in accepted.most_common()),
        *((bad, ADVICE[name], name, count) for name, count in rejected.most_common()),
    ]


def _last_use(key: Key) -> Receipt | None:
    receipts = key.provider.receipts.filter(key_id=key.key_id, received_at__gte=key.created_at)
    return receipts.order_by("-received_at").first()
