"""Taking the rows of payload keys away from processes that go on writing with those keys.

A rollback takes the web process's row. Then old events are pruned. Then the primary crashes, and a
standby takes over that was stopped before any process had stored its key.
"""

from benchmarks.drills.site import Site
from testbed import wait_until
from testbed.postgres import query

# How many delivered events are made old enough to be pruned.
PRUNED = 10

_KEYS = "SELECT key_id FROM webhooks_payloadkey"
_NAMED = """
SELECT encode(substring(stored FROM 5 FOR 6), 'hex') FROM (
    SELECT body FROM webhooks_event WHERE {own} AND accepted_at > to_timestamp(%s)
    UNION ALL SELECT first_success FROM webhooks_delivery
    WHERE {own} AND created_at > to_timestamp(%s) AND first_success IS NOT NULL
) AS encrypted (stored)
"""
_MAKE_OLD = """
WITH old AS (
    UPDATE webhooks_event SET accepted_at = accepted_at - interval '90 days', day = '1970-01-01'
    WHERE id IN (SELECT event_id FROM webhooks_delivery WHERE status = 'DELIVERED' LIMIT %s)
    RETURNING id
), keys AS (
    UPDATE webhooks_payloadkey SET created_at = created_at - interval '90 days'
)
UPDATE webhooks_delivery SET day = '1970-01-01' WHERE event_id IN (SELECT id FROM old)
"""
_PRUNE = "from webhooks import tasks; tasks.prune_events(); tasks.tidy()"
_READ_ALL = """
import json
from webhooks.history.lookups import attempts_of
delivered = Delivery.objects.filter(status="DELIVERED", endpoint__merchant__in={merchants})
for each in delivered.prefetch_related("event", "endpoint").iterator(500):
    assert attempts_of(each)[-1].status_code == 200
    print(each.event_id, json.loads(each.body)["data"]["payment_id"])
"""


def rows_without_a_key(site: Site, since: float = 0) -> int:
    """A row that is not encrypted names no stored key either, and counts too."""
    # The keys are read second, so that a row which is written meanwhile cannot count.
    named = site.stack.query(_NAMED.format(own=site.own_rows), [since, since])
    stored = set(site.stack.query(_KEYS))
    return sum(key not in stored for key in named)


def stop_standby_and_roll_back(site: Site) -> None:
    [(written,)] = query(site.postgres.url(), "SELECT pg_current_wal_lsn()")
    caught_up = "SELECT pg_last_wal_replay_lsn() >= %s"
    wait_until(lambda: query(site.extra.url(), caught_up, [written])[0][0], "the standby")
    site.extra.stop()

    merchant = site.merchants[0]
    refused = {"events": [merchant.event(), merchant.event(data={})]}
    site.stack.platform.request("POST", "/events/batch", json=refused)
    # A sequence is not rolled back, so it shows that the row had been inserted.
    [(inserted,)] = site.stack.query("SELECT is_called FROM webhooks_payloadkey_id_seq")
    _require(inserted and not site.stack.query(_KEYS), "The batch rolled back no key.")


def prune_and_crash(site: Site) -> None:
    site.stack.query(_MAKE_OLD, [PRUNED])
    old = "SELECT 1 FROM webhooks_event WHERE accepted_at < now() - interval '60 days'"
    _require(bool(site.stack.query(old)), "No event was old enough to be pruned.")
    site.stack.manage("shell", "-c", _PRUNE)
    _require(not site.stack.query(old), "The old events were not pruned.")
    _require(not rows_without_a_key(site), "The rollback or pruning left rows without their key.")
    site.postgres.crash()


def promote_standby(site: Site) -> None:
    site.extra.start()
    database = site.extra.url(site.stack.environment["DATABASE_URL"].rpartition("/")[2])
    _require(not query(database, _KEYS), "The standby has keys, so the fail-over loses none.")
    site.extra.promote()


def read_everything(site: Site) -> dict[str, str]:
    """Return each delivered event's payment. A new process reads, with no key in its memory."""
    merchants = [merchant.id for merchant in site.merchants]
    output = site.stack.manage("shell", "-v0", "-c", _READ_ALL.format(merchants=merchants))
    return dict(line.split() for line in output.splitlines())


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)
