import json
from datetime import timedelta
from typing import Any, ClassVar

from django.contrib import admin
from django.db.models import F
from django.http import HttpRequest
from django.utils.html import format_html

from webhooks.admin import display
from webhooks.admin.pages.inbound.provider_forms import ProviderForms
from webhooks.admin.records import RecordAdmin
from webhooks.admin.site import desk
from webhooks.inbound import counts, keyring, monitoring
from webhooks.inbound.models import Key, LateException, Provider, Receipt
from webhooks.inbound.rejections import Reason
from webhooks.models import Tally
from webhooks.support import wording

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
_ACCEPTED, _REFUSED = wording.badge("Accepted", "good"), wording.badge("Refused", "bad")


@admin.register(Provider, site=desk)
class ProviderAdmin(ProviderForms, RecordAdmin[Provider]):
    section = "Inbound"
    menu_order = 1
    intro = "Those who send webhooks to us. Each has its own address, keys and rules."
    list_display = ("__str__", "scheme", "state", "unfit", "waiting", "last_event")
    labels: ClassVar = {"url": "Address"}
    logged_as = "route"
    fields = (
        "url",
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

    def about(self, request: HttpRequest, provider: Provider) -> dict[str, Any]:
        keys = provider.keys.order_by(F("expires_at").desc(nulls_first=True))[:KEYS_SHOWN]
        rules = provider.rules.order_by("event_type")
        return {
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

    def state(self, provider: Provider) -> str:
        if not provider.enabled:
            return wording.badge("Disabled", "warn")
        if _lack(provider):
            return wording.badge("Not ready", "warn")
        if _latest_unfit(provider):
            return wording.badge("Events are failing", "bad")
        if {row[0] for row in _requests(provider)} == {_REFUSED}:
            return wording.badge("Refusing requests", "bad")
        return wording.badge("Receiving", "good")

    @admin.display(description="Late deliveries")
    def waiting(self, provider: Provider, label: str = "in review") -> str:
        return _link_to_receipts(provider, Receipt.Outcome.IN_REVIEW, label)

    @admin.display(description="Did not fit")
    def unfit(self, provider: Provider) -> str:
        return _link_to_receipts(provider, Receipt.Outcome.UNFIT, "to run again or dismiss")

    def last_event(self, provider: Provider) -> object:
        times = provider.receipts.values_list("received_at", flat=True)
        return times.order_by("-received_at").first()

    def tolerance(self, provider: Provider) -> str:
        return f"{provider.tolerance_seconds:,} s"

    def retry_horizon(self, provider: Provider) -> str:
        return f"{provider.retry_horizon_hours:,} h"

    @admin.display(description="Receipts are kept")
    def retention(self, provider: Provider) -> str:
        window = wording.counted(provider.reversal_window_days, "day")
        return f"{wording.span(provider.retention)}, with a reversal window of {window}"

    def success_answer(self, provider: Provider) -> str:
        return f"{provider.success_status} {provider.success_body}"


def _link_to_receipts(provider: Provider, outcome: str, label: str) -> str:
    count = provider.receipts.filter(outcome=outcome).count()
    url = display.list_url(Receipt, provider=provider.id, outcome=outcome)
    return format_html('<a href="{}">{} {}</a>', url, f"{count:,}", label) if count else ""


def _lack(provider: Provider) -> str:
    """What keeps its events from being acted on, if anything."""
    has_rules, has_key = provider.rules.exists(), keyring.live(provider)
    if provider.copied:
        return "It was copied from another installation, so every request is refused, for good."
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
