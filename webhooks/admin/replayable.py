"""Lists whose matching rows can all be replayed by a job."""

from collections.abc import Callable
from typing import Any

import msgspec
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils import timezone

from merchants.models import Merchant
from webhooks.admin import display
from webhooks.admin.actions import actor_of
from webhooks.admin.exportable import ExportableAdmin
from webhooks.admin.records import Row
from webhooks.contract import typed_input
from webhooks.contract.refusals import Refusal
from webhooks.history.selections import Selection
from webhooks.models import Endpoint
from webhooks.support import jobs


class ReplayableAdmin(ExportableAdmin[Row]):
    job_kind: str
    replay_permission: str

    def to_replay(self, selection: Selection) -> dict[str, Any]:
        """The confirmation's `count`, which is false if there is nothing to do, and its `notes`."""
        raise NotImplementedError

    def get_urls(self) -> list[URLPattern]:
        return [self.route("replay/", self.replay_all, "replay"), *super().get_urls()]

    def list_buttons(self, request: HttpRequest) -> dict[str, str]:
        replay = {"Replay all that match": self.filtered_url(request, "replay")}
        allowed = request.user.has_perm(self.replay_permission)
        return (replay if allowed else {}) | super().list_buttons(request)

    def replay_all(self, request: HttpRequest) -> HttpResponse:
        def start(selection: Selection) -> str:
            return display.url_of(jobs.start(actor_of(request), self.job_kind, selection))

        return self.confirm(request, "Replay", self.to_replay, start)

    def confirm(
        self,
        request: HttpRequest,
        verb: str,
        question: Callable[[Selection], dict[str, Any]],
        act: Callable[[Selection], str],
    ) -> HttpResponse:
        """Ask about the rows that the list's filters match. `act` returns the next URL."""
        if not request.user.has_perm(self.replay_permission):
            raise PermissionDenied
        form = self.filters(request.GET)
        if not form.is_valid():
            return self.changelist_view(request)
        # Rows that arrive while the question is on the screen were not in its count.
        try:
            counted_at = typed_input.moment(request.POST.get("counted_at"), "")
        except Refusal:
            counted_at = None
        now = counted_at or timezone.now()
        selection = selection_of(form.wanted | {"until": min(form.wanted.get("until", now), now)})
        if counted_at:
            return redirect(act(selection))
        return self.render(
            request,
            "desk/confirm_replay.html",
            title=f"{verb} {self.list_title.lower()}",
            verb=verb,
            selection=describe(selection),
            counted_at=now.isoformat(),
            **question(selection),
        )


def selection_of(wanted: dict[str, Any]) -> Selection:
    return Selection(**{name: wanted.get(name) for name in Selection.__struct_fields__})


def describe(selection: Selection) -> list[tuple[str, object]]:
    labels = {"since": "From", "reason": "Reason contains", "type": "Event type"}
    records = {
        "merchant": Merchant.objects.filter(id=selection.merchant or "").first(),
        "endpoint": selection.endpoint and Endpoint.objects.filter(id=selection.endpoint).first(),
    }
    return [
        (labels.get(name, name.capitalize()), display.value(records.get(name) or value))
        for name, value in msgspec.structs.asdict(selection).items()
        if value
    ]
