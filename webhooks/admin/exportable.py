"""Lists whose matching rows can be downloaded as CSV."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse
from django.urls import URLPattern
from django.utils import timezone
from django.utils.text import slugify

from merchants import audit
from webhooks.admin.actions import actor_of
from webhooks.admin.records import RecordAdmin, Row
from webhooks.history.paging import Window
from webhooks.support import export

PERMISSION = "desk.export"
EXPORT_STEP = 500


class ExportableAdmin(RecordAdmin[Row]):
    buttons_need_rows = True
    csv_header: tuple[str, ...]

    def csv_row(self, request: HttpRequest, row: Row) -> Sequence[object]:
        raise NotImplementedError

    def get_urls(self) -> list[URLPattern]:
        return [self.route("export/", self.export, "export", PERMISSION), *super().get_urls()]

    def list_buttons(self, request: HttpRequest) -> dict[str, str]:
        url = self.filtered_url(request, "export")
        return {"Export CSV": url} if request.user.has_perm(PERMISSION) else {}

    def export(self, request: HttpRequest) -> HttpResponseBase:
        form = self.filters(request.GET)
        if not form.is_valid():
            return self.changelist_view(request)
        noun, merchant = slugify(self.list_title), form.wanted.get("merchant")
        action = f"{noun.replace('-', '_')}.exported"
        audit.record(actor_of(request), action, self.list_title, merchant, **form.wanted)
        name = f"{noun}-{timezone.now():%Y%m%d-%H%M%S}.csv"
        return StreamingHttpResponse(
            export.as_csv(self.csv_header, self._pages(request, form.wanted)),
            content_type="text/csv; charset=utf-8",
            headers={"Content-Disposition": f'attachment; filename="{name}"'},
        )

    def _pages(self, request: HttpRequest, wanted: dict[str, Any]) -> Iterator[list[Any]]:
        """A query for each page, so that a slow download keeps no transaction open."""
        since, until, after = wanted.pop("since", None), wanted.pop("until", None), None
        while rows := self.rows(request, dict(wanted), Window(EXPORT_STEP, after, since, until)):
            yield [self.csv_row(request, row) for row in rows]
            after = getattr(rows[-1], self.sorted_by(wanted)), rows[-1].pk
