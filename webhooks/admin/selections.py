"""Acting on all the rows that a list's filters match, after asking."""

from collections.abc import Callable
from typing import Any

import msgspec
from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from merchants import audit
from merchants.models import Merchant
from webhooks.admin import display, form_pages
from webhooks.admin.actions import Done, actor_of
from webhooks.admin.records import RecordAdmin
from webhooks.contract import typed_input
from webhooks.contract.refusals import Refusal
from webhooks.history.selections import Selection
from webhooks.models import Endpoint
from webhooks.support import jobs


def confirm(
    page: RecordAdmin[Any],
    request: HttpRequest,
    wanted: dict[str, Any],
    verb: str,
    *,
    question: Callable[[Selection], tuple[object, list[str]]],
    act: Callable[..., Done],
    form: type[forms.Form] = forms.Form,
) -> HttpResponse:
    """`question` gives a count, which is false if there is nothing to do, and notes on it.

    `act` is passed the actor, the selection and the fields of `form`.
    """
    # Rows that arrive while the question is on the screen were not in its count.
    try:
        counted_at = typed_input.moment(request.POST.get("counted_at"), "")
    except Refusal:
        counted_at = None
    now, answer = counted_at or timezone.now(), form(request.POST if counted_at else None)
    selection = selection_of(
        wanted | {"until": min(wanted.get("until", now), now), "counted_at": now}
    )
    count, notes = question(selection)
    changed = request.POST.get("count", str(count)) != str(count)
    if answer.is_valid() and not changed:
        done = act(actor_of(request), selection, **answer.cleaned_data)
        return form_pages.conclude(request, done, page.model)
    return page.render(
        request,
        "desk/confirm_selection.html",
        title=f"{verb} {page.list_title.lower()}",
        verb=verb,
        selection=describe(selection),
        counted_at=now.isoformat(),
        count=count,
        changed=changed,
        notes=notes,
        form=answer,
    )


def start_job(kind: str) -> Callable[[audit.Actor, Selection], Done]:
    return lambda actor, selection: Done("The job has started.", jobs.start(actor, kind, selection))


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
        if value and name != "counted_at"
    ]
