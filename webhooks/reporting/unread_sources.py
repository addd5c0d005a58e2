"""Reports of unread Redis lists, Kafka topics and outboxes, stored for every process to see."""

import logging
from collections.abc import Mapping
from datetime import timedelta

from django import db
from django.db.models import Q
from django.db.models.functions import Now

from webhooks.models import UnreadSource

Kind = UnreadSource.Kind

# A report is repeated this often for as long as it is true.
REPORT_SECONDS = 5
# So one that is older than this is no longer true.
VALID_FOR = timedelta(seconds=30)

logger = logging.getLogger(__name__)


def report(kind: Kind, reasons: Mapping[str, str]) -> None:
    """`reasons` has a sentence for each name. If the database is away, the next report makes up."""
    if not reasons:
        return
    # In one order, so that two processes' reports cannot deadlock.
    rows = [
        UnreadSource(kind=kind, name=name, reason=reason, seen_at=Now())
        for name, reason in sorted({name[:300]: text for name, text in reasons.items()}.items())
    ]
    try:
        db.close_old_connections()
        UnreadSource.objects.exclude(_current()).delete()
        UnreadSource.objects.bulk_create(
            rows,
            update_conflicts=True,
            unique_fields=["kind", "name"],
            update_fields=["reason", "seen_at"],
        )
    except db.Error as error:
        logger.warning("Could not record what is not being read: %s", error)


def current(kind: Kind) -> dict[str, str]:
    return dict(UnreadSource.objects.filter(_current(), kind=kind).values_list("name", "reason"))


def _current() -> Q:
    return Q(seen_at__gte=Now() - VALID_FOR)
