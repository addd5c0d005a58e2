"""Cutting a copy of a database off from everyone whom the original reaches or admits.

Secrets are erased as well as unused, so that a copy can sign nothing that a real receiver would
accept, and needs none of the original's encryption keys. History and staff accounts stay, though
only those keys can read its payloads.
"""

import time
import uuid

from django import db
from django.contrib.sessions.models import Session
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from merchants import api_keys, audit
from merchants.models import ApiKey, Merchant
from webhooks.adoption import public_url
from webhooks.contract import urls
from webhooks.contract.refusals import Conflict
from webhooks.deliveries import stops
from webhooks.inbound import keyring
from webhooks.inbound.models import Forward, Key, Provider, Receipt
from webhooks.keys import key_pairs, reencryption
from webhooks.models import (
    BulkJob,
    Credential,
    Delivery,
    Endpoint,
    EndpointState,
    Heartbeat,
    Installation,
    Lease,
    Notice,
    Outbox,
    RejectedPublish,
    Secret,
    Stop,
    StoredAnswer,
    TokenKey,
)
from webhooks.portal.models import Visit
from webhooks.staff.models import Authenticator, KeptForm, StaffSession
from webhooks.support import jobs

# Longer than the 10 s between the heartbeats of the slowest kinds of process, worker and beat.
WATCH_SECONDS = 15
# How often the heartbeats are read meanwhile.
POLL_SECONDS = 0.5
# What staff read on the endpoints and receipts that are closed.
REASON = "It was copied from another installation"


def check_unused() -> None:
    """Refuse a database on which any process is running. It may have an earlier schema.

    A fresh dump holds recent heartbeats too, so only one that advances proves anything.
    """
    if Heartbeat._meta.db_table not in db.connection.introspection.table_names():
        raise Conflict("This database is empty. Restore the backup into it first.")
    heartbeats = Heartbeat.objects.values_list("role", "process", "seen_at")
    before, deadline = set(heartbeats.all()), time.monotonic() + WATCH_SECONDS
    while time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
        if advanced := set(heartbeats.all()) - before:
            role, process, _ = min(advanced)
            raise Conflict(
                f"This database is in use: the {role} {process} has just written its heartbeat. "
                "Check that DATABASE_URL names the copy, and stop every process that runs on it."
            )


@transaction.atomic
def adopt(actor: audit.Actor, original_url: str) -> dict[str, int]:
    """Do all of it or none. Returns how many records of each kind were affected."""
    counts = {
        "endpoints_disabled": _close_endpoints(),
        "providers_disabled": _close_providers(actor),
        "deliveries_cancelled": _cancel_deliveries(),
        "emails_cancelled": Notice.objects.filter(sent_at=None).delete()[0],
        "keys_revoked": api_keys.revoke_all(actor, ApiKey.objects.all()),
        "merchants_blanked": Merchant.objects.update(email="", notice_addresses=[]),
    }
    _end_waiting_work(actor)
    # A stored answer can hold a key or a secret, and a JWT key signs tokens that receivers trust.
    for admitting in (Visit, Session, StoredAnswer, TokenKey):
        admitting.objects.all().delete()
    key_pairs.leave_to_the_original()
    # Staff keep their passwords, and set up a second factor for the copy.
    for staffs in (StaffSession, KeptForm, Authenticator):
        staffs.objects.all().delete()
    reencryption.retire_unused_data_keys(label="")
    # The original's processes would be listed as ours, and its dispatchers would hold the shards.
    Heartbeat.objects.all().delete()
    Lease.objects.all().delete()
    Outbox.objects.all().delete()
    url = public_url.configured()
    Installation.objects.update_or_create(
        defaults={"public_url": url, "identity": uuid.uuid4(), "copied": True}
    )
    change = {"from": original_url, "to": url}
    audit.record(actor, "database.copied", "database", None, public_url=change, **counts)
    return counts


def _close_endpoints() -> int:
    Secret.objects.all().delete()
    Credential.objects.all().delete()
    _erase_queries()
    # The platform's new endpoints are not to be told of thousands of disables.
    EndpointState.objects.update(announced=Endpoint.Status.DISABLED, unannounced_deaths=0)
    EndpointState.objects.all().start_afresh()
    return Endpoint.objects.existing().update(
        copied=True,
        disabled_by=Endpoint.DisabledBy.STAFF,
        disabled_reason=REASON,
        # With no types, new events and recoveries queue nothing that would be held for ever.
        events=[],
        suspended_at=None,
        suspended_for_tls=False,
        tls_1_2_until=None,
        client_certificate_expires_at=None,
        revision=F("revision") + 1,
    )


def _erase_queries() -> None:
    """A query can be how a real receiver knows us."""
    for id, url, oauth in Endpoint.objects.values_list("id", "url", "oauth"):
        if oauth:
            oauth["token_url"] = urls.without_query(oauth["token_url"])
        if oauth or "?" in url:
            Endpoint.objects.filter(id=id).update(url=urls.without_query(url), oauth=oauth)


def _close_providers(actor: audit.Actor) -> int:
    now = timezone.now()
    Key.objects.exclude(expires_at__lte=now).update(expires_at=now)
    keyring.erase_retired()
    # Those that have been sent go too, since staff can send them again.
    Forward.objects.all().delete()
    Receipt.objects.filter(outcome__in=Receipt.WAITING_FOR_STAFF).update(
        outcome=Receipt.Outcome.DISMISSED,
        detail=f"{REASON}.",
        reviewed_by=actor.name,
        reviewed_at=now,
    )
    return Provider.objects.update(copied=True, enabled=False)


def _cancel_deliveries() -> int:
    return Delivery.objects.queued().update(
        status=Delivery.Status.CANCELLED,
        reason=Delivery.Reason.COPIED,
        settled_at=timezone.now(),
        due_at=None,
    )


def _end_waiting_work(actor: audit.Actor) -> None:
    # An erasure or a withdrawal goes on, since it only takes away.
    for job in BulkJob.objects.filter(finished_at=None):
        if job.can_be_stopped:
            jobs.stop(actor, job)
    # The original's stops would hold back what is published for the copy's new endpoints.
    for stop in Stop.objects.in_force():
        stops.lift(actor, stop.id)
    RejectedPublish.objects.waiting().update(dismissed_at=timezone.now())
    RejectedPublish.objects.filter(announced=False).update(announced=True)
