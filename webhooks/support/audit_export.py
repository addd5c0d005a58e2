"""The audit log as a CSV file."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from django.db.models import Q
from django.http import StreamingHttpResponse
from django.utils import timezone

from merchants import audit
from merchants.models import AuditEntry
from webhooks.history.paging import Window
from webhooks.support import audit_log, export

HEADER = ("id", "created_at", "actor_kind", "actor", "action", "merchant_id", "target", "detail")
# Each step is a query of its own, so that a slow download keeps no transaction open.
ROWS_AT_ONCE = 500


def response(actor: audit.Actor, filters: Mapping[str, Any]) -> StreamingHttpResponse:
    """`filters` are those of `audit_log.matching`."""
    audit.record(actor, "audit_log.exported", "Audit log", filters.get("merchant_id"), **filters)
    name = f"audit-log-{timezone.now():%Y%m%d-%H%M%S}.csv"
    return export.download(name, HEADER, _pages(audit_log.matching(**filters)))


def _pages(wanted: Q) -> Iterator[list[Sequence[object]]]:
    window = Window(ROWS_AT_ONCE)
    while entries := window.of(AuditEntry.objects.filter(wanted), "created_at"):
        yield [row(entry) for entry in entries]
        window = Window(ROWS_AT_ONCE, (entries[-1].created_at, entries[-1].id))


def row(entry: AuditEntry) -> Sequence[object]:
    detail = json.dumps(audit_log.shown_detail(entry), ensure_ascii=False)
    return *(getattr(entry, name) for name in HEADER[:-1]), detail
