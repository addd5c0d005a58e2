"""The audit log's entries about one record, as its page shows them."""

import re
from typing import Any

from django.http import HttpRequest

from merchants import access_log
from merchants.models import AuditEntry
from webhooks.admin import display
from webhooks.contract.predicates import Predicate
from webhooks.support import audit_log

SHOWN = 10
_UTC_TIME = re.compile(r"(\d{4}-\d\d-\d\d)T(\d\d:\d\d:\d\d)(?:\.\d+)?(?:Z|\+00:00)")


def of(request: HttpRequest, target: object) -> dict[str, Any]:
    """The context of `desk/changes.html`."""
    if not request.user.has_perm("merchants.view_auditentry"):
        return {}
    entries = AuditEntry.objects.filter(target=str(target)).exclude(action__in=access_log.ACTIONS)
    url = display.list_url(AuditEntry, target=target)
    return {"changes": list(entries.order_by("-id")[:SHOWN]), "changes_url": url}


def detail_of(entry: AuditEntry) -> str:
    return "; ".join(details_of(entry))


def details_of(entry: AuditEntry) -> list[str]:
    return [
        f"{name.replace('_', ' ')}: {_phrase(value)}"
        for name, value in audit_log.shown_detail(entry).items()
        if value not in (None, "", [])
    ]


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
