"""The base of every page about a record that staff can read and act on, but never edit."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, ClassVar, Generic, TypeVar

from django.contrib import admin
from django.contrib.admin.utils import label_for_field, lookup_field, unquote
from django.core.exceptions import PermissionDenied
from django.db.models import Model, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path
from django.utils.text import capfirst

from merchants.models import AuditEntry
from webhooks.admin import changes, display, form_pages, payloads, showing
from webhooks.admin.actions import Action, Page, marked
from webhooks.admin.change_list import KeysetChangeList
from webhooks.admin.fields import Filters
from webhooks.admin.site import desk
from webhooks.forms.editing import Editing
from webhooks.history.paging import Window
from webhooks.reporting.capped_counts import CappedCount
from webhooks.support import wording

Row = TypeVar("Row", bound=Model)


class RecordAdmin(admin.ModelAdmin, Generic[Row]):  # type: ignore[type-arg]
    """`list_display` names a list's columns, and `fields` the facts on a record's page.

    The column `__str__` is a link to the record.
    """

    section = "Support"
    menu_order = 99
    title = ""
    intro = ""
    # An indexed time to sort by. With none, the order is that of the primary key.
    newest_by = ""
    # In place of those that Django takes from a field's or a method's name.
    labels: ClassVar[dict[str, str]] = {}
    # The field or method that gives a record's name in the audit log, if its page lists changes.
    logged_as = ""
    filters: type[Filters] = Filters
    # Those of `fields` that appear only after a press on *Show*.
    payload_fields: tuple[str, ...] = ()
    list_per_page = 50
    change_list_template = "desk/list.html"
    change_form_template = "desk/record.html"
    actions = None

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_urls(self) -> list[URLPattern]:
        pages = (
            self._route(page.pattern, self._view(name, page), name, page.permission)
            for name, page in marked(self, Page).items()
        )
        act = self._route("<str:id>/do/<slug:name>/", self.act, "act")
        show = self._route("<str:id>/show/", self.show, "show", payloads.PERMISSION)
        shows = [show] if self.model in showing.MODELS else []
        return [*pages, act, *shows, *super().get_urls()]

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return super().changelist_view(request, {"title": self.list_title})

    def get_changelist(self, request: HttpRequest, **options: Any) -> type[KeysetChangeList]:
        return KeysetChangeList

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return [name for name in self.fields or () if name not in self.payload_fields]

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Row:
        record: Row | None = super().get_object(request, object_id)
        if record is None:
            raise Http404(f"There is no such {self.opts.verbose_name}. It may have been pruned.")
        return record

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> Any:
        return redirect(display.list_url(AuditEntry, target=unquote(object_id)))

    def _route(self, pattern: str, view: Any, name: str, *permissions: str) -> URLPattern:
        def permitted(request: HttpRequest, **arguments: str) -> Any:
            if not (self.has_view_permission(request) and request.user.has_perms(permissions)):
                raise PermissionDenied
            return view(request, **arguments)

        name = f"{self.opts.app_label}_{self.opts.model_name}_{name}"
        guarded: Callable[..., HttpResponse] = desk.admin_view(permitted)
        return path(pattern, guarded, name=name)

    def _view(self, name: str, page: Page) -> Any:
        def with_filters(request: HttpRequest) -> Any:
            form = self.filters(request.GET)
            if not form.is_valid():
                return self.changelist_view(request)
            return getattr(self, name)(request, form.wanted)

        return with_filters if page.on_rows else getattr(self, name)

    def matching(self, request: HttpRequest, wanted: dict[str, Any]) -> QuerySet[Row]:
        """By default each filter is named for the lookup that it makes."""
        return self.get_queryset(request).filter(**wanted)

    def rows(self, request: HttpRequest, wanted: dict[str, Any], window: Window) -> list[Row]:
        rows = self.matching(request, wanted)
        return window.of(rows, time) if (time := self.sorted_by(wanted)) else window.by_id(rows)

    def total(self, request: HttpRequest, wanted: dict[str, Any], window: Window) -> CappedCount:
        """How many rows `rows` gives, over all pages."""
        rows = self.matching(request, wanted)
        if time := self.sorted_by(wanted):
            return window.total(rows, time)
        return CappedCount.of(rows.order_by("-pk").values("pk"))

    def sorted_by(self, wanted: dict[str, Any]) -> str:
        return self.newest_by

    def state(self, record: Row) -> str:
        return wording.status(record)

    def heading(self, record: Row) -> str:
        return display.name_of(record)

    def about(self, request: HttpRequest, record: Row) -> dict[str, Any]:
        """What else the record's template needs."""
        return {}

    def list_buttons(self, request: HttpRequest, *, empty: bool) -> dict[str, str]:
        """Labels and URLs of the buttons above the list."""
        query, url = request.GET.copy(), display.list_url(self.model)
        query.pop("after", None)
        return {
            page.label: url + page.pattern + (f"?{query.urlencode()}" if page.on_rows else "")
            for page in marked(self, Page).values()
            if page.label and request.user.has_perm(page.permission)
            if not (empty and page.on_rows)
        }

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **options: Any
    ) -> HttpResponse:
        context |= self._record_context(request, options["obj"], shown=False)
        return super().render_change_form(request, context, *args, **options)

    def show(self, request: HttpRequest, id: str) -> HttpResponse:
        """A POST, so that no link, prefetch or bookmark shows a payload or adds to the log."""
        record = self.get_object(request, unquote(id))
        if request.method != "POST":
            return redirect(display.url_of(record))
        context = self._record_context(request, record, shown=True)
        # Rendered first, since nothing has been seen if it cannot be decrypted.
        page = desk.render(request, self.change_form_template, **context).render()
        showing.record_read(request, record)
        return page

    def _record_context(self, request: HttpRequest, record: Row, *, shown: bool) -> dict[str, Any]:
        fields: Any = (self.fields or ()) if shown else self.get_fields(request)
        context = {
            "title": self.heading(record),
            "subtitle": None,
            "page": self,
            "list_url": display.list_url(self.model),
            "record": record,
            "facts": [(self.label(name), self.cell(name, record)) for name in fields],
            "withheld": len(fields) < len(self.fields or ()),
            "buttons": self.buttons(request, record),
            **showing.context(request, record, shown=shown),
            **self.about(request, record),
        }
        if self.logged_as:
            context |= changes.of(request, lookup_field(self.logged_as, record, self)[2])
        return context

    def buttons(self, request: HttpRequest, record: Row) -> list[tuple[str, Any]]:
        return [
            (display.url_of(record, name), action)
            for name, action in marked(self, Action).items()
            if request.user.has_perm(action.permission) and action.when(record)
        ]

    def act(self, request: HttpRequest, id: str, name: str) -> HttpResponse:
        action = marked(self, Action).get(name)
        if action is None:
            raise Http404
        if not request.user.has_perm(action.permission):
            raise PermissionDenied
        record = self.get_object(request, unquote(id))
        with (
            form_pages.locked(request, record)
            if issubclass(action.form, Editing)
            else nullcontext(record) as record
        ):
            form = action.form(form_pages.posted(request), initial=action.initial(record))
            return form_pages.ask(
                request,
                form,
                lambda actor: getattr(self, name)(actor, record, **form.cleaned_data),
                record,
                title=action.label,
                question=action.question,
                button=action.label,
                dangerous=action.dangerous,
            )

    def render(self, request: HttpRequest, template: str, **context: Any) -> HttpResponse:
        shared = {"page": self, "list_url": display.list_url(self.model)}
        return desk.render(request, template, **shared | context)

    @property
    def list_title(self) -> str:
        return str(capfirst(self.title or self.opts.verbose_name_plural))

    def label(self, name: str) -> str:
        labels = {"state": "Status"} | self.labels
        label = labels.get(name) or label_for_field(name, self.model, self, return_attr=False)
        return capfirst(str(label))

    def cell(self, name: str, record: Row) -> object:
        if name == "__str__":
            return display.link(record)
        field, _, value = lookup_field(name, record, self)
        if field and field.choices:
            value = dict(field.flatchoices).get(value, value)
        return display.value(value)
