"""For users and groups, which superusers edit with Django's own forms."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib import admin
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Model, QuerySet
from django.http import HttpRequest
from django.shortcuts import redirect

from merchants import audit
from merchants.models import AuditEntry
from webhooks.admin import display
from webhooks.admin.actions import actor_of

# The log says that these changed, but not to what.
_UNLOGGED = ("password", "password1", "password2", "usable_password")


@contextmanager
def one_at_a_time(request: HttpRequest) -> Iterator[None]:
    """Two superusers could otherwise demote each other at once, or save over each other."""
    with transaction.atomic():
        if request.method == "POST":
            list(User.objects.select_for_update(no_key=True).order_by("id").values("id"))
        yield


class Audited(admin.ModelAdmin):  # type: ignore[type-arg]
    """Writes to the audit log where Django would write to its own, which has no values."""

    noun: str
    show_facets = admin.ShowFacets.NEVER
    change_form_template = "desk/account_form.html"

    def changeform_view(self, request: HttpRequest, *args: Any, **options: Any) -> Any:
        with one_at_a_time(request):
            return super().changeform_view(request, *args, **options)

    def delete_view(self, request: HttpRequest, *args: Any, **options: Any) -> Any:
        with one_at_a_time(request):
            return super().delete_view(request, *args, **options)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        context = {"title": f"{self.noun.capitalize()}s"} | (extra_context or {})
        return super().changelist_view(request, context)

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """Django would filter by any column named in the query string, shown or not."""
        return False

    def construct_change_message(
        self, request: HttpRequest, form: Any, formsets: Any, add: bool = False
    ) -> Any:
        detail: dict[str, object] = {}
        for name in form.changed_data:
            if name in _UNLOGGED:
                detail["password"] = "changed"  # noqa: S105
            else:
                before = _plain(form[name].initial)
                detail[name] = {"from": before, "to": _plain(form.cleaned_data[name])}
        return detail

    def log_addition(self, request: HttpRequest, obj: Model, message: Any) -> Any:
        self._record(request, "created", obj, message)

    def log_change(self, request: HttpRequest, obj: Model, message: Any) -> Any:
        if message:
            self._record(request, "updated", obj, message)

    def log_deletions(self, request: HttpRequest, queryset: Iterable[Model]) -> Any:
        for record in queryset:
            self._record(request, "deleted", record, {})

    def history_view(self, request: HttpRequest, object_id: str, extra_context: Any = None) -> Any:
        record = self.get_object(request, object_id) if self.has_view_permission(request) else None
        return redirect(display.list_url(AuditEntry, target=record))

    def _record(self, request: HttpRequest, action: str, record: Model, detail: Any) -> None:
        audit.record(actor_of(request), f"{self.noun}.{action}", record, None, **detail)


def _plain(value: object) -> object:
    if isinstance(value, list | QuerySet):
        return sorted(map(str, value))
    return value if isinstance(value, bool | int) else str(value or "")
