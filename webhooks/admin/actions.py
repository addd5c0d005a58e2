"""The buttons on a record's page. Each calls one use case, which may still refuse."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from django import forms
from django.contrib import messages
from django.db.models import Model
from django.http import HttpRequest

from merchants import audit

Method = TypeVar("Method", bound=Callable[..., "Done"])


@dataclass(frozen=True)
class Done:
    """What to tell the user, and which record or list to show next if not the same record.

    A `secret` is shown once, on a page of its own.
    """

    message: str
    show: Model | type[Model] | None = None
    level: int = messages.SUCCESS
    secret: str = field(default="", repr=False)


@dataclass(frozen=True)
class Action:
    """Marks an admin's method `(actor, record, **form fields) -> Done` as a button.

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

    def __call__(self, method: Method) -> Method:
        method.button = self  # type: ignore[attr-defined]
        return method


def actions_of(page: object) -> dict[str, Action]:
    return {
        name: member.button
        for ancestor in reversed(type(page).__mro__)
        for name, member in vars(ancestor).items()
        if isinstance(getattr(member, "button", None), Action)
    }


def actor_of(request: HttpRequest) -> audit.Actor:
    return audit.Actor.staff(request.user.get_username())
