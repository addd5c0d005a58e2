"""The records that entries of the audit log name."""

import re
from functools import reduce
from operator import or_
from typing import NamedTuple

from django.contrib.auth.models import Group, User
from django.db.models import Model, Q
from django_celery_beat.models import PeriodicTask

from merchants import access_log
from merchants.models import ApiKey, AuditEntry, Merchant
from webhooks.inbound.models import Provider, Receipt
from webhooks.models import (
    BulkJob,
    Delivery,
    Endpoint,
    Event,
    EventType,
    Notice,
    Profile,
    RejectedPublish,
    Stop,
    TokenKey,
)

_UUID = r"(?P<id>[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"
_JOB = BulkJob, r"job (?P<id>\d+)"
# By the first word of the action: the model, and which of its fields the target holds.
_TARGETS: dict[str, tuple[type[Model], str]] = {
    "beat_job": (PeriodicTask, "(?P<name>.+)"),
    "delivery": (Delivery, _UUID),
    "endpoint": (Endpoint, _UUID),
    "event": (Event, _UUID),
    "event_type": (EventType, r"(?P<name>.+) v(?P<version>\d+)"),
    "group": (Group, "(?P<name>.+)"),
    "inbound": (Provider, "/v1/inbound/(?P<name>.+)"),
    "jwt_key": (TokenKey, "(?P<id>.+)"),
    "key": (ApiKey, _UUID),
    "merchant": (Merchant, "(?P<id>.+)"),
    "portal": (Merchant, "(?P<id>.+)"),
    "profile": (Profile, "profile (?P<name>.+)"),
    "rejected_publish": (RejectedPublish, r"(?P<task_id>.*)\[(?P<position>\d+)\]"),
    "stop": (Stop, _UUID),
    "user": (User, "(?P<username>.+)"),
}
# For a read of a payload, by the last word of its `via`. See `showing` and `api.payload_reads`.
_READS: dict[str, tuple[type[Model], str]] = {
    "delivery": _TARGETS["delivery"],
    "endpoint": _TARGETS["endpoint"],
    "event": _TARGETS["event"],
    "filters": _TARGETS["endpoint"],
    "notice": (Notice, r"notice (?P<id>\d+)"),
    "publish": (RejectedPublish, r"rejected publish (?P<id>\d+)"),
    "receipt": (Receipt, r"receipt (?P<id>\d+)"),
}


class _Address(NamedTuple):
    model: type[Model]
    fields: tuple[str, ...]
    values: tuple[str, ...]


def records_of(entries: list[AuditEntry]) -> dict[AuditEntry, Model]:
    """For each entry whose record still exists, that record with only its primary key set."""
    addresses = {entry: address for entry in entries if (address := _address_of(entry))}
    found: dict[_Address, Model] = {}
    for model, fields in {address[:2] for address in addresses.values()}:
        conditions = (
            Q(**dict(zip(fields, address.values, strict=True)))
            for address in addresses.values()
            if address.model is model
        )
        rows = model._default_manager.filter(reduce(or_, conditions))
        for row in rows.values("pk", *fields):
            values = tuple(str(row[name]) for name in fields)
            found[_Address(model, fields, values)] = model(pk=row["pk"])
    return {entry: found[address] for entry, address in addresses.items() if address in found}


def _address_of(entry: AuditEntry) -> _Address | None:
    noun = entry.action.partition(".")[0]
    if noun in BulkJob.Kind.values and "job" in entry.detail:
        return _Address(BulkJob, ("id",), (str(entry.detail["job"]),))
    model, pattern = _JOB if noun in BulkJob.Kind.values else _TARGETS.get(noun, (None, ""))
    if entry.action == access_log.PAYLOAD_READ:
        model, pattern = _READS.get(re.split("[ _]", entry.detail.get("via", ""))[-1], (None, ""))
    if model and (match := re.fullmatch(pattern, entry.target)):
        return _Address(model, tuple(match.groupdict()), tuple(match.groupdict().values()))
    return None
