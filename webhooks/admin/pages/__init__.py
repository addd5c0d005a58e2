"""One module for each kind of record. Importing one puts its pages on the site."""

from webhooks.admin.pages import (
    audit_log,
    beat_jobs,
    bulk_jobs,
    catalogue,
    dead_letters,
    deliveries,
    endpoints,
    events,
    inbound,
    jwt_keys,
    merchants,
    notices,
    processes,
    profiles,
    rejected_publishes,
    staff,
)

__all__ = [
    "audit_log",
    "beat_jobs",
    "bulk_jobs",
    "catalogue",
    "dead_letters",
    "deliveries",
    "endpoints",
    "events",
    "inbound",
    "jwt_keys",
    "merchants",
    "notices",
    "processes",
    "profiles",
    "rejected_publishes",
    "staff",
]
