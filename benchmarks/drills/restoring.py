"""Moving the database to another cluster by a dump, as docs/operations.md describes.

The waiting deliveries keep their stamps, which are transaction ids of the cluster that they left.
"""

import subprocess

from benchmarks.drills import faults
from benchmarks.drills.site import Site
from testbed import wait_until

# At least this many deliveries are waiting in the dump.
WAITING = 100


def stop_with_work_waiting(site: Site) -> None:
    faults.stop_dispatcher(site)
    wait_until(lambda: len(site.event_ids("PENDING")) >= WAITING, "a backlog", interval=0.5)
    for name in ("web", "worker", "beat"):
        faults.stop(site.stack[name])


def dump_and_restore(site: Site, *, higher: bool) -> None:
    """`higher` says on which side of the stamps the new cluster's ids must turn out to be."""
    stack, programs, dump = site.stack, site.postgres.programs, site.stack.folder / "webhooks.dump"
    old, new = stack.environment["DATABASE_URL"], site.extra.create_database()
    for program, *options in (
        ("pg_dump", "--format=custom", f"--file={dump}", old),
        ("pg_restore", "--no-owner", "--single-transaction", f"--dbname={new}", dump),
    ):
        subprocess.run([programs / program, *options], check=True)
    site.postgres.stop()
    stack.environment["DATABASE_URL"] = new
    stack.query("ANALYZE")
    [(waiting,)] = stack.query(
        """SELECT count(*) FROM webhooks_delivery
           WHERE status = 'PENDING' AND (pg_current_xact_id()::text::bigint > stamp) = %s""",
        [higher],
    )
    if waiting < WAITING:
        raise AssertionError(f"Only {waiting} waiting deliveries have stamps of the intended kind.")
