"""Marking an admin's methods as buttons and pages. Each calls a use case, which may refuse."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from django import forms
from django.contrib import messages
from django.db import transaction
from django.db.models import Model
from django.http import HttpRequest

from merchants import audit

Method = TypeVar("Method", bound=Callable[..., object])
Kind = TypeVar("Kind", bound="_Mark")


@dataclass(frozen=True)
class Done:
    """What to tell the user, and which record or list to show next if not the same record.

    A `secret` is shown once, on a page of its own.
    """

    message: str
    show: Model | type[Model] | None = None
    level: int = messages.SUCCESS
    secret: str = field(default="", repr=False)


class _Mark:
    def __call__(self, method: Method) -> Method:
        method.mark = self  # type: ignore[attr-defined]
        return method


@dataclass(frozen=True)
class Action(_Mark):
    """Marks a method `(actor, record, **form fields) -> Done` as a button on a record's page.

    One with a `question` asks it first, with `form`. The others act at once. `when` only decides
    whether the button is shown. `initial` gives what the form starts with, for a record.
    """

    label: str
    permission: str
    when: Callable[[Any], object] = lambda record: True
    question: str = ""
    form: type[forms.Form] = forms.Form
    dangerous: bool = False
    initial: Callable[[Any], dict[str, object]] = lambda record: {}

    # Otherwise a template takes it for a function, and draws a button with no label.
    do_not_call_in_templates = True


@dataclass(frozen=True)
class Page(_Mark):
    """Marks a method as the view of a URL. With a `label`, a button above the list leads to it.

    One that acts `on_rows` is also passed the list's filters, and an empty list has no such button.
    """

    pattern: str
    permission: str
    label: str = ""
    on_rows: bool = False


def rehearsing(act: Callable[[audit.Actor, Any], object]) -> Callable[[Any], dict[str, object]]:
    """An `initial` that acts and rolls back, so that a refusal comes in place of the question."""

    @transaction.atomic
    def rehearse(record: Any) -> dict[str, object]:
        act(audit.SYSTEM, record)
        transaction.set_rollback(True)
        return {}

    return rehearse


def marked(admin: object, kind: type[Kind]) -> dict[str, Kind]:
    """By the names of their methods."""
    return {
        name: member.mark
        for ancestor in type(admin).__mro__
        for name, member in vars(ancestor).items()
        if isinstance(getattr(member, "mark", None), kind)
    }


def actor_of(request: HttpRequest) -> audit.Actor:
    return audit.Actor.staff(request.user.get_username())
