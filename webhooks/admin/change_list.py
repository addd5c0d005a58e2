"""A list for large tables. Django's own counts its rows and pages by offset, which both cost more
as a table grows. This one pages by cursor, and takes its filters from a form.
"""

from typing import Any

from django.contrib.admin.views.main import ChangeList
from django.core.exceptions import BadRequest
from django.http import HttpRequest
from django.utils import timezone

from webhooks.contract.refusals import Refusal
from webhooks.history.paging import Window, read_cursor, write_cursor


class KeysetChangeList(ChangeList):
    model_admin: Any

    def get_queryset(self, request: HttpRequest, exclude_parameters: Any = None) -> Any:
        """Django would filter and sort by any column that the query string names, shown or not."""
        return self.root_queryset

    def get_results(self, request: HttpRequest) -> None:
        page = self.model_admin
        self.title, self.form = page.list_title, page.filters(request.GET)
        rows = []
        if self.form.is_valid():
            wanted = self.form.wanted
            since, until = wanted.pop("since", None), wanted.pop("until", None)
            # One row more than is shown tells whether another page follows.
            window = Window(self.list_per_page + 1, self._after(request), since, until)
            rows = page.rows(request, wanted, window)
        self.result_list = shown = rows[: self.list_per_page]
        self.result_count = len(shown)
        self.columns = [page.label(name) for name in self.list_display]
        self.cells = [[page.cell(name, row) for name in self.list_display] for row in shown]
        self.buttons = page.list_buttons(request) if shown or not page.buttons_need_rows else {}
        if len(rows) > len(shown):
            time = getattr(shown[-1], page.newest_by) if page.newest_by else timezone.now()
            self.older = write_cursor(time, shown[-1].pk)

    def _after(self, request: HttpRequest) -> Any:
        try:
            return read_cursor(request.GET.get("after"), self.opts.pk.to_python)
        except Refusal:
            raise BadRequest("This link to a further page is not whole.") from None
