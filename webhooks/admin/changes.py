"""The audit log's entries about one record, as its page shows them."""

import re
from typing import Any

from django.http import HttpRequest

from merchants.models import AuditEntry
from webhooks.admin import display, payloads
from webhooks.contract.predicates import Predicate
from webhooks.support import wording

SHOWN = 10
_UTC_TIME = re.compile(r"(\d{4}-\d\d-\d\d)T(\d\d:\d\d:\d\d)(?:\.\d+)?(?:Z|\+00:00)")


def of(request: HttpRequest, target: object) -> dict[str, Any]:
    """The context of `desk/changes.html`."""
    if not request.user.has_perm("merchants.view_auditentry"):
        return {}
    entries = AuditEntry.objects.filter(target=str(target)).order_by("-id")[:SHOWN]
    return {"changes": list(entries), "changes_url": display.list_url(AuditEntry, target=target)}


def action_of(entry: AuditEntry) -> str:
    return entry.action.replace(".", " ").replace("_", " ").capitalize()


def detail_of(entry: AuditEntry) -> str:
    return "; ".join(details_of(entry))


def details_of(entry: AuditEntry) -> list[str]:
    return [
        _detail(name, value) for name, value in entry.detail.items() if value not in (None, "", [])
    ]


def _detail(name: str, value: object) -> str:
    text = f"{name.replace('_', ' ')}: {_phrase(value)}"
    # The error of a ping or a sample can quote the receiver's redirect, and its query with it.
    return payloads.answered(text) if name == "error" else wording.masked(text)


def _phrase(value: object) -> str:
    match value:
        case {"from": before, "to": after}:
            return f"{_phrase(before) or 'nothing'} → {_phrase(after) or 'nothing'}"
        case {"field": field, "op": op, **rest}:
            return str(Predicate(field, op, rest.get("value")))
        case str() if time := _UTC_TIME.fullmatch(value):
            return f"{time[1]} {time[2]} UTC"
        case dict():
            return ", ".join(f"{name} {_phrase(each)}" for name, each in value.items())
        case list():
            return ", ".join(map(_phrase, value))
    return "" if value is None else str(value)
