"""Lists whose matching rows can be exported, or all replayed by a job."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils import timezone
from django.utils.text import slugify

from merchants import audit
from merchants.models import Merchant
from webhooks.admin import display
from webhooks.admin.actions import actor_of
from webhooks.admin.records import RecordAdmin, Row
from webhooks.contract import typed_input
from webhooks.contract.refusals import Refusal
from webhooks.history.paging import Window
from webhooks.history.selections import Selection
from webhooks.models import Endpoint
from webhooks.support import export, jobs

EXPORT_PERMISSION = "desk.export"
EXPORT_STEP = 500


class ReplayableAdmin(RecordAdmin[Row]):
    buttons_need_rows = True
    job_kind: str
    replay_permission: str
    csv_header: tuple[str, ...]

    def csv_row(self, request: HttpRequest, row: Row) -> Sequence[object]:
        raise NotImplementedError

    def to_replay(self, selection: Selection) -> dict[str, Any]:
        """The confirmation's `count`, which is false if there is nothing to do, and its `note`."""
        raise NotImplementedError

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("replay/", self.replay_all, "replay"),
            self.route("export/", self.export, "export"),
            *super().get_urls(),
        ]

    def list_buttons(self, request: HttpRequest) -> dict[str, str]:
        offered = (
            ("Replay all that match", "replay", self.replay_permission),
            ("Export CSV", "export", EXPORT_PERMISSION),
        )
        return {
            label: self.filtered_url(request, path)
            for label, path, permission in offered
            if request.user.has_perm(permission)
        }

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

    def export(self, request: HttpRequest) -> HttpResponseBase:
        if not request.user.has_perm(EXPORT_PERMISSION):
            raise PermissionDenied
        form = self.filters(request.GET)
        if not form.is_valid():
            return self.changelist_view(request)
        merchant = form.wanted.get("merchant")
        action = f"{self.job_kind}.exported"
        audit.record(actor_of(request), action, self.list_title, merchant, **form.wanted)
        name = f"{slugify(self.list_title)}-{timezone.now():%Y%m%d-%H%M%S}.csv"
        return StreamingHttpResponse(
            export.as_csv(self.csv_header, self._pages(request, form.wanted)),
            content_type="text/csv; charset=utf-8",
            headers={"Content-Disposition": f'attachment; filename="{name}"'},
        )

    def _pages(self, request: HttpRequest, wanted: dict[str, Any]) -> Iterator[list[Any]]:
        """A query for each page, so that a slow download keeps no transaction open."""
        since, until, after = wanted.pop("since", None), wanted.pop("until", None), None
        while rows := self.rows(request, wanted, Window(EXPORT_STEP, after, since, until)):
            yield [self.csv_row(request, row) for row in rows]
            after = getattr(rows[-1], self.newest_by), rows[-1].pk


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
