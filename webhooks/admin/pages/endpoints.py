from functools import partial
from typing import Any, ClassVar

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.contrib.admin.utils import unquote
from django.db import transaction
from django.db.models import QuerySet, Value
from django.db.models.functions import Concat, StrIndex, Substr
from django.db.models.lookups import IContains
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html

from merchants import audit
from webhooks import endpoints
from webhooks.admin import (
    bulk_verification,
    display,
    endpoint_options,
    fields,
    form_pages,
)
from webhooks.admin.actions import Action, Done, Page
from webhooks.admin.fields import Reason
from webhooks.admin.models import DeadLetter
from webhooks.admin.records import RecordAdmin
from webhooks.admin.site import desk
from webhooks.contract import urls
from webhooks.forms.editing import Editing
from webhooks.forms.recovery import RecoveryForm
from webhooks.health import pings
from webhooks.models import Attempt, Delivery, Endpoint, EndpointState, Profile
from webhooks.models.attempt import FAILED
from webhooks.models.encrypted import unopened
from webhooks.reporting import trends
from webhooks.support import explanations, health_charts, jobs, wording

MANAGE = "desk.manage_endpoints"
LATEST_ERRORS = 5
PAUSED = "PAUSED"


class EndpointFilters(fields.Filters):
    merchant = fields.MerchantId()
    url__icontains = fields.Line("URL contains")
    status = fields.OneOf("Status", [*Endpoint.Status.choices, (PAUSED, "Paused")])
    mode = fields.OneOf("Mode", Endpoint.Mode.choices)
    children = fields.OneOf("Children's events", [("True", "Also gets them")])
    profile = fields.Line("Profile")
    tls_1_2 = fields.OneOf("TLS 1.2", [("allowed", "Allowed"), ("over", "Time is over")])
    failing = fields.OneOf("Last attempt", [("yes", "Failed")])
    failure = fields.OneOf("Kind of failure", explanations.FAILURES.items())
    failed_since = fields.Moment("Failures since")


class ProfileChoice(Editing, forms.Form):
    profile = forms.ModelChoiceField(Profile.objects.all(), required=False, empty_label="None")


class Switch(Editing, forms.Form):
    """Enabling or disabling, which must not undo a disable that its user has not seen."""

    standing = forms.CharField(label="Status", required=False, widget=forms.HiddenInput)

    @property
    def summary(self) -> str:
        return str(self.initial["standing"])

    def clean(self) -> None:
        self.cleaned_data.pop("standing", None)


class SwitchWithReason(Switch, Reason):
    pass


def _standing(endpoint: Endpoint) -> dict[str, object]:
    if not endpoint.disabled_by:
        return {"standing": "It is enabled."}
    who = "Staff have" if endpoint.disabled_by == "staff" else "The merchant has"
    why = f" (“{endpoint.disabled_reason}”)" if endpoint.disabled_reason else ""
    return {"standing": f"{who} disabled it{why}."}


class LastDayOfTls12(Editing, forms.Form):
    tls_1_2_until = fields.Line(
        "Last day", "YYYY-MM-DD", help_text="In UTC, within a year. Empty it to end its time now."
    )


def _exists(endpoint: Endpoint) -> bool:
    return endpoint.deleted_at is None


def _is_usable(endpoint: Endpoint) -> bool:
    return _exists(endpoint) and not endpoint.copied


def _after_enabling(endpoint: Endpoint) -> Done:
    if not endpoint.enabled:
        stays = "It stays disabled, because the merchant has disabled it."
        return Done(stays, level=messages.WARNING)
    if endpoint.suspended_at:
        return Done("It is enabled, but still suspended.", level=messages.WARNING)
    return Done("It is enabled, and whatever was held is going out.")


def _address_contains(text: str) -> IContains:
    """Match a URL up to its query only, or staff could guess the query letter by letter."""
    end = StrIndex(Concat("url", Value("?")), Value("?"))
    return IContains(Substr("url", 1, end - 1), urls.without_query(text) or text)


@transaction.atomic
def _refuse_deleted(endpoint: Endpoint) -> None:
    endpoints.lock(endpoint)


@admin.register(Endpoint, site=desk)
class EndpointAdmin(RecordAdmin[Endpoint]):
    menu_order = 4
    intro = "The URLs at which merchants receive their webhooks."
    newest_by = "created_at"
    filters = EndpointFilters
    list_display = ("__str__", "merchant", "standing", "subscribes_to", "failing_since")
    labels: ClassVar = {"created_at": "Registered"}
    logged_as = "id"
    fields = (
        *("id", "merchant", "address", "description", "mode"),
        *("limit", "ordered", "key_ids", "failing_since", "paused_since", "created_at"),
    )
    change_form_template = "desk/endpoint.html"

    @Page("verify/", MANAGE, "Verify suspended endpoints…", on_rows=True)
    def verify_all(self, request: HttpRequest, wanted: dict[str, Any]) -> HttpResponse:
        return bulk_verification.confirm_or_start(self, request, wanted)

    @Page("<str:id>/do/recover/", "desk.resend")
    def recover(self, request: HttpRequest, id: str) -> HttpResponse:
        endpoint = self.get_object(request, unquote(id))
        _refuse_deleted(endpoint)
        form = RecoveryForm(endpoint, form_pages.posted(request))
        return form_pages.ask(
            request,
            form,
            lambda actor: Done(
                "The recovery has started.", jobs.recover(actor, endpoint, **form.cleaned_data)
            ),
            endpoint,
            title="Recover missed events",
            question="This sends each event of the range that the endpoint subscribes to and has "
            "not got. Events that are delivered, or still on their way, are not sent again.",
        )

    def matching(self, request: HttpRequest, wanted: dict[str, Any]) -> QuerySet[Endpoint]:
        if wanted.get("status") == PAUSED:
            del wanted["status"]
            wanted["state__in"] = EndpointState.objects.paused()
        if wanted.pop("failing", None):
            wanted["state__failing_since__isnull"] = False
        if tls_1_2 := wanted.pop("tls_1_2", None):
            every = Endpoint.objects.all()
            wanted["pk__in"] = every.on_tls_1_2() if tls_1_2 == "allowed" else every.past_tls_1_2()
        failure, since = wanted.pop("failure", None), wanted.pop("failed_since", None)
        if failure or since:
            wanted["id__in"] = trends.failures(failure, since).values("endpoint")
        address = wanted.pop("url__icontains", None)
        found = super().matching(request, wanted).select_related("merchant", "state")
        return found.filter(_address_contains(address)) if address else found

    def about(self, request: HttpRequest, endpoint: Endpoint) -> dict[str, Any]:
        span = health_charts.chosen(request, trends.ENDPOINT_SPANS)
        deliveries_url = partial(display.list_url, Delivery, endpoint=endpoint.id)
        errors = Attempt.objects.filter(FAILED, endpoint=endpoint).order_by("-finished_at")
        active = endpoint.status == Endpoint.Status.ACTIVE
        return {
            **health_charts.of_endpoint(endpoint, span, deliveries_url),
            "event_options": endpoint_options.of_events(endpoint),
            "request_options": endpoint_options.of_requests(endpoint),
            "spans": trends.ENDPOINT_SPANS,
            "span": span,
            "verdict": explanations.of_endpoint(endpoint),
            "tone": "warn" if active else wording.tone_of(endpoint.status),
            "errors": errors.defer("response_body")[:LATEST_ERRORS],
            "deliveries_url": deliveries_url(),
            "dead_letters_url": display.list_url(DeadLetter, endpoint=endpoint.id),
        }

    @Action("Ping and verify", MANAGE, when=_is_usable)
    def verify(self, actor: audit.Actor, endpoint: Endpoint) -> Done:
        _refuse_deleted(endpoint)
        was_suspended, was_paused = endpoint.suspended_at, endpoint.paused_since
        result = pings.verify(actor, endpoint)
        attempt, missed = result.attempt, result.missed
        if not attempt.ok:
            error = wording.answered(attempt.readable_error or "")
            return Done(f"The ping failed. {error}", level=messages.ERROR)
        said = [f"The endpoint answered {attempt.status_code} in {attempt.duration_ms} ms."]
        if was_suspended and not endpoint.suspended_at:
            said.append("Its suspension has ended.")
        if was_paused and not endpoint.paused_since:
            said.append("Its pause has ended.")
        if result.released:
            said.append(f"Held deliveries now going out: {result.released:,}.")
        if hold := explanations.of_hold(endpoint):
            said.append(f"Its deliveries stay {hold}.")
        if missed.since:
            count = wording.counted(missed.count, "event")
            said.append(f"We gave up on {count} here: recover from {missed.since:%Y-%m-%d %H:%M}.")
        return Done(" ".join(said), level=messages.WARNING if hold else messages.SUCCESS)

    @Action(
        "Enable",
        MANAGE,
        when=lambda endpoint: _is_usable(endpoint) and endpoint.disabled_by == "staff",
        form=Switch,
        initial=_standing,
        question="Everything that is held goes out, unless it is also suspended or disabled by "
        "its merchant.",
    )
    def enable(self, actor: audit.Actor, endpoint: Endpoint) -> Done:
        endpoints.enable(actor, endpoint)
        return _after_enabling(endpoint)

    @Action(
        "Enable for the merchant",
        MANAGE,
        when=lambda endpoint: _exists(endpoint) and endpoint.disabled_by == "merchant",
        form=SwitchWithReason,
        initial=_standing,
        question="The merchant disabled this endpoint. Enable it only if they have asked you to: "
        "everything that is held goes out to their server.",
    )
    def enable_for_merchant(self, actor: audit.Actor, endpoint: Endpoint, reason: str) -> Done:
        endpoints.enable_for_merchant(actor, endpoint, reason)
        return _after_enabling(endpoint)

    @Action(
        "Disable",
        MANAGE,
        when=lambda endpoint: _exists(endpoint) and endpoint.disabled_by != "staff",
        form=SwitchWithReason,
        initial=_standing,
        question="Its deliveries are held until staff enable it. The merchant cannot undo this.",
        dangerous=True,
    )
    def disable(self, actor: audit.Actor, endpoint: Endpoint, reason: str) -> Done:
        endpoints.disable(actor, endpoint, reason)
        return Done("It is disabled, and its deliveries are held.")

    @Action(
        "Set compatibility profile",
        MANAGE,
        when=_is_usable,
        form=ProfileChoice,
        initial=lambda endpoint: {"profile": endpoint.profile_id},
        question="From its next request on, it is also signed in this profile's style. A profile "
        "can change the body too, so set only the one that the merchant's code expects.",
    )
    def set_profile(self, actor: audit.Actor, endpoint: Endpoint, profile: Profile | None) -> Done:
        endpoints.update(actor, endpoint, profile=profile and profile.name)
        return Done(f"It is on {profile}." if profile else "It is on no profile.")

    @Action(
        "Allow TLS 1.2",
        "webhooks.change_endpoint",
        when=lambda endpoint: _is_usable(endpoint) and settings.WEBHOOKS_ALLOW_TLS_1_2,
        form=LastDayOfTls12,
        initial=lambda endpoint: {"tls_1_2_until": endpoint.tls_1_2_allowed_until},
        question="Until the end of this day it is also reached over TLS 1.2. If it still lacks "
        "TLS 1.3 then, its deliveries are held.",
    )
    def allow_tls_1_2(
        self, actor: audit.Actor, endpoint: Endpoint, tls_1_2_until: str | None
    ) -> Done:
        endpoints.update(actor, endpoint, tls_1_2_until=tls_1_2_until)
        return Done(f"It is reached over {endpoint_options.tls_versions(endpoint)}.")

    @admin.display(description="URL")
    def address(self, endpoint: Endpoint) -> str:
        return wording.address(unopened(endpoint, "url"))

    @admin.display(description="Status")
    def standing(self, endpoint: Endpoint) -> str:
        status, tls = wording.status(endpoint), endpoint_options.tls_badge(endpoint)
        return format_html("{} {}", status, tls) if tls else status

    def subscribes_to(self, endpoint: Endpoint) -> str:
        return endpoint_options.subscription(endpoint)

    @admin.display(description="Rate limit")
    def limit(self, endpoint: Endpoint) -> str:
        return f"{endpoint.rate_limit:,} a second"

    def key_ids(self, endpoint: Endpoint) -> str:
        keys = endpoint.secrets.order_by("-created_at").values_list("id", "expires_at")
        return display.lines(
            format_html("{}, until {}", id, wording.moment(end)) if end else id for id, end in keys
        )

    def failing_since(self, endpoint: Endpoint) -> str:
        return wording.moment(endpoint.state.failing_since)
