"""Pages with a form. Unlike Django's own, they save through a use case, which may refuse."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import Model
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.urls import URLPattern

from merchants import audit
from webhooks.admin import display
from webhooks.admin.actions import actor_of
from webhooks.admin.records import RecordAdmin, Row
from webhooks.contract.refusals import Refusal


def posted(request: HttpRequest) -> QueryDict | None:
    return request.POST if request.method == "POST" else None


class EditableAdmin(RecordAdmin[Row]):
    section = "Inbound"
    edit_permission: str
    add_label: str

    def get_urls(self) -> list[URLPattern]:
        return [self.form_route("new/", self.new), *super().get_urls()]

    def new(self, request: HttpRequest) -> HttpResponse:
        raise NotImplementedError

    def form_route(self, pattern: str, view: Callable[..., HttpResponse]) -> URLPattern:
        def permitted(request: HttpRequest, **arguments: object) -> HttpResponse:
            if not request.user.has_perm(self.edit_permission):
                raise PermissionDenied
            return view(request, **arguments)

        return self.route(pattern, permitted, view.__name__)

    def list_buttons(self, request: HttpRequest) -> dict[str, str]:
        if not request.user.has_perm(self.edit_permission):
            return {}
        return {f"{self.add_label}…": f"{display.list_url(self.model)}new/"}

    def edit(
        self,
        request: HttpRequest,
        form: forms.BaseForm,
        save: Callable[[audit.Actor], object],
        *,
        record: Model | None = None,
        done: str,
        **context: Any,
    ) -> HttpResponse:
        """Show `form` until `save` accepts it. Then show `record`, or else the new one."""
        if form.is_valid():
            try:
                saved: Any = save(actor_of(request))
            except Refusal as refusal:
                if refusal.field in form.fields:
                    form.add_error(refusal.field, f"{form[refusal.field].label} {refusal.reason}")
                else:
                    form.add_error(None, str(refusal))
            else:
                messages.success(request, done)
                return redirect(display.url_of(record or saved))
        return self.render(request, "desk/inbound/form.html", form=form, record=record, **context)
