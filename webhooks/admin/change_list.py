"""A list for large tables. Django's own counts all its rows and pages by offset, which both cost
more as a table grows. This one caps its total, pages by cursor, and takes its filters from a form.
"""

from typing import Any

from django.contrib.admin.views.main import ChangeList
from django.core.exceptions import BadRequest
from django.http import HttpRequest

from webhooks.contract.refusals import Refusal
from webhooks.history.paging import Window, next_cursor, read_cursor
from webhooks.reporting.capped_counts import CappedCount


class KeysetChangeList(ChangeList):
    model_admin: Any

    def get_queryset(self, request: HttpRequest, exclude_parameters: Any = None) -> Any:
        """Django would filter and sort by any column that the query string names, shown or not."""
        return self.root_queryset

    def get_results(self, request: HttpRequest) -> None:
        page = self.model_admin
        self.form = page.filters(request.GET)
        self.result_list, self.result_count = [], 0
        if self.form.is_valid():
            self._read(request, self.form.wanted)
        self.columns = [page.label(name) for name in self.list_display]
        self.cells = [
            [(page.label(name), page.cell(name, row)) for name in self.list_display]
            for row in self.result_list
        ]
        self.buttons = page.list_buttons(request, empty=not self.cells)

    def _read(self, request: HttpRequest, wanted: dict[str, Any]) -> None:
        page = self.model_admin
        since, until = wanted.pop("since", None), wanted.pop("until", None)
        window = Window(self.list_per_page + 1, self._after(request), since, until)
        rows = page.rows(request, dict(wanted), window)
        self.result_list = shown = rows[: self.list_per_page]
        self.result_count, self.total = len(shown), CappedCount(len(shown))
        if window.after or len(rows) > len(shown):
            self.total = page.total(request, dict(wanted), window)
        self.older = next_cursor(rows, len(shown), page.sorted_by(wanted))

    def _after(self, request: HttpRequest) -> Any:
        try:
            return read_cursor(request.GET.get("after"), self.opts.pk.to_python)
        except Refusal:
            raise BadRequest("This link to a further page is not whole.") from None
