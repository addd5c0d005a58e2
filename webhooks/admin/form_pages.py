"""Pages with a form. Unlike Django's own, they save through a use case, which may refuse."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from django import forms
from django.contrib import messages
from django.db import transaction
from django.db.models import Model
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect

from merchants import audit
from webhooks.admin import display
from webhooks.admin.actions import Done, actor_of
from webhooks.admin.site import desk
from webhooks.contract.refusals import Refusal
from webhooks.forms import errors
from webhooks.support import wording

Row = TypeVar("Row", bound=Model)


def posted(request: HttpRequest) -> QueryDict | None:
    return request.POST if request.method == "POST" else None


@contextmanager
def locked(request: HttpRequest, record: Row) -> Iterator[Row]:
    """The record as it is now. Nobody else can change it while its form is checked and saved."""
    if request.method != "POST":
        yield record
        return
    with transaction.atomic():
        rows = type(record)._default_manager.select_for_update(no_key=True)
        yield get_object_or_404(rows, pk=record.pk)


def ask(
    request: HttpRequest,
    form: forms.BaseForm,
    save: Callable[[audit.Actor], Done],
    back: Model | type[Model],
    template: str = "desk/form.html",
    **context: Any,
) -> HttpResponse:
    """Show `form` until `save` accepts it. `back` is the record or the list that it is about."""
    if form.is_valid():
        try:
            return conclude(request, save(actor_of(request)), back)
        except Refusal as refusal:
            if not form.fields:
                refused = Done(errors.standing_alone(refusal), level=messages.ERROR)
                return conclude(request, refused, back)
            errors.add(form, refusal)
    return show(request, template, back, form=form, **context)


def show(
    request: HttpRequest, template: str, back: Model | type[Model], **context: Any
) -> HttpResponse:
    page: Any = desk.get_model_admin(back) if isinstance(back, type) else None
    name = page.list_title if isinstance(back, type) else display.name_of(back)
    return desk.render(request, template, back_url=_url(back), back_name=name, **context)


def conclude(request: HttpRequest, done: Done, back: Model | type[Model]) -> HttpResponse:
    if done.secret:
        page = show(request, "desk/secret.html", back, title="Copy it now", done=done)
        page.status_code = 201
        return page
    messages.add_message(request, done.level, wording.masked(done.message))
    return redirect(_url(done.show or back))


def _url(place: Model | type[Model]) -> str:
    return display.list_url(place) if isinstance(place, type) else display.url_of(place)
