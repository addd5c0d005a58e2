import json
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.contrib import admin
from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils.html import format_html

from webhooks.admin import changes, display
from webhooks.admin.pages.inbound import provider_forms
from webhooks.admin.records import RecordAdmin
from webhooks.admin.site import desk
from webhooks.inbound import counts, keyring, monitoring
from webhooks.inbound.models import Key, LateException, Provider, Receipt
from webhooks.inbound.rejections import Reason
from webhooks.models import Tally

PERMISSION = "inbound.change_provider"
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
_ACCEPTED, _REFUSED = display.badge("Accepted", "good"), display.badge("Refused", "bad")
_FORMS: dict[str, Callable[..., HttpResponse]] = {
    "new/": provider_forms.new,
    "<int:id>/settings/": provider_forms.change_settings,
    "<int:id>/keys/new/": provider_forms.add_key,
    "<int:id>/keys/<int:key>/retire/": provider_forms.retire_key,
    "<int:id>/rules/new/": provider_forms.add_rule,
    "<int:id>/rules/<int:rule>/": provider_forms.change_rule,
    "<int:id>/rules/<int:rule>/remove/": provider_forms.remove_rule,
}


@admin.register(Provider, site=desk)
class ProviderAdmin(RecordAdmin[Provider]):
    section = "Inbound"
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

    def get_urls(self) -> list[URLPattern]:
        routes = (
            self.route(path, view, view.__name__, PERMISSION) for path, view in _FORMS.items()
        )
        return [*routes, *super().get_urls()]

    def list_buttons(self, request: HttpRequest) -> dict[str, str]:
        return self.new_button(request, "Add a provider", PERMISSION)

    def about(self, request: HttpRequest, provider: Provider) -> dict[str, Any]:
        keys = provider.keys.order_by(F("expires_at").desc(nulls_first=True))[:KEYS_SHOWN]
        rules = provider.rules.order_by("event_type")
        return changes.of(request, provider.route) | {
            "state": self.state(provider),
            "lack": _lack(provider),
            "waiting": self.waiting(provider, "waiting for review"),
            "unfit": self.unfit(provider),
            "latest_unfit": _latest_unfit(provider),
            "keys": [(key, _last_use(key)) for key in keys],
            "rules": [(r, json.dumps(r.options, ensure_ascii=False)) for r in rules],
            "requests": _requests(provider),
            "receipts_url": display.list_url(Receipt, provider=provider.id),
            "exceptions_url": display.list_url(LateException, provider=provider.id),
        }

    def provider(self, provider: Provider) -> str:
        return display.link(provider)

    @admin.display(description="Status")
    def state(self, provider: Provider) -> str:
        if not provider.enabled:
            return display.badge("Disabled", "warn")
        if _lack(provider):
            return display.badge("Not ready", "warn")
        if _latest_unfit(provider):
            return display.badge("Events are failing", "bad")
        if {row[0] for row in _requests(provider)} == {_REFUSED}:
            return display.badge("Refusing requests", "bad")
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


def _latest_unfit(provider: Provider) -> Receipt | None:
    unfit = provider.receipts.filter(outcome=Receipt.Outcome.UNFIT).defer("body")
    return unfit.order_by("-received_at").first()


def _requests(provider: Provider) -> list[tuple[str, str, str, int]]:
    """Rows of a badge, what happened, the metric's label for a refusal, and a count."""
    accepted = monitoring.requests_to(provider.name, Tally.Metric.INBOUND_ACCEPTED, COUNTED)
    rejected = monitoring.requests_to(provider.name, Tally.Metric.INBOUND_REJECTED, COUNTED)
    return [
        *((_ACCEPTED, name.replace("_", " "), "", count) for name, count in accepted.most_common()),
        *((_REFUSED, ADVICE[name], name, count) for name, count in rejected.most_common()),
    ]


def _last_use(key: Key) -> Receipt | None:
    receipts = key.provider.receipts.filter(key_id=key.key_id, received_at__gte=key.created_at)
    return receipts.order_by("-received_at").first()
