"""One module for each kind of record. Importing one puts its pages on the site."""

from webhooks.admin.pages import (  # noqa: F401
    api_keys,
    audit_log,
    beat_jobs,
    bulk_jobs,
    catalogue,
    dead_letters,
    deliveries,
    endpoints,
    events,
    failed_attempts,
    inbound,
    jwt_keys,
    merchants,
    notices,
    processes,
    profiles,
    rejected_publishes,
    staff,
    stops,
    withdrawals,
)
