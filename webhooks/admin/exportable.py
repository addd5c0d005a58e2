"""Lists whose matching rows can be downloaded as CSV."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.utils import timezone
from django.utils.text import slugify

from merchants import audit
from webhooks.admin.actions import Page, actor_of
from webhooks.admin.records import RecordAdmin, Row
from webhooks.history.paging import Window
from webhooks.keys import key_pairs
from webhooks.support import export

EXPORT_STEP = 500


class ExportableAdmin(RecordAdmin[Row]):
    csv_header: tuple[str, ...]
    # Whether a row can hold something that has to be decrypted.
    csv_needs_keys = False

    def csv_row(self, request: HttpRequest, row: Row) -> Sequence[object]:
        raise NotImplementedError

    @Page("export/", "desk.export", "Export CSV", on_rows=True)
    def export(self, request: HttpRequest, wanted: dict[str, Any]) -> HttpResponseBase:
        if self.csv_needs_keys:
            # Once the download has begun, a missing key could only cut it off.
            key_pairs.check()
        noun, merchant = slugify(self.list_title), wanted.get("merchant")
        action = f"{noun.replace('-', '_')}.exported"
        audit.record(actor_of(request), action, self.list_title, merchant, **wanted)
        name = f"{noun}-{timezone.now():%Y%m%d-%H%M%S}.csv"
        return export.download(name, self.csv_header, self._pages(request, wanted))

    def _pages(self, request: HttpRequest, wanted: dict[str, Any]) -> Iterator[list[Any]]:
        """A query for each page, so that a slow download keeps no transaction open."""
        since, until, after = wanted.pop("since", None), wanted.pop("until", None), None
        while rows := self.rows(request, dict(wanted), Window(EXPORT_STEP, after, since, until)):
            yield [self.csv_row(request, row) for row in rows]
            after = getattr(rows[-1], self.sorted_by(wanted)), rows[-1].pk
