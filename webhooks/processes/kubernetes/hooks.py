"""The steps before and after Helm replaces the processes.

    release: stop the dispatchers, and migrate ─▶ Helm replaces the others ─▶ resume: start them

The chart gives the dispatchers' Deployment no `replicas`, so Helm leaves it at 0 meanwhile. Either
step can be run again after a failure. Whatever fails, no dispatcher starts beside an old process or
on another release's schema.
"""

import time
from collections.abc import Callable

from django.core.management import call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from webhooks.adoption import public_url
from webhooks.contract.refusals import Conflict
from webhooks.processes.kubernetes.cluster import Cluster

DISPATCHER = "dispatcher"
# The names of the two jobs.
RELEASE, RESUME = "release", "resume"
# How often we ask whether a step has finished.
POLL_SECONDS = 0.5

Say = Callable[[str], None]


def release(cluster: Cluster, say: Say) -> None:
    # Whatever is wrong with the settings or the database must show before sending is stopped.
    public_url.check(public_url.remembered())
    missing, unknown = _compare_migrations()
    dispatchers = cluster.deployments().get(DISPATCHER)
    # With the dispatchers stopped, the upgrade is unfinished, and the older `web` and `worker` can
    # still come back.
    if unknown and (dispatchers is None or dispatchers.replicas):
        raise Conflict(f"{_too_old(unknown)} Nothing was changed.")
    # One that an earlier upgrade left waiting would start the dispatchers in the middle of this.
    cluster.delete_job(RESUME)
    _wait(lambda: cluster.pods().keys() & {RESUME}, say)
    if unknown:
        return
    if missing and dispatchers:
        say(f"Stopping the dispatchers, since there are new migrations: {', '.join(missing)}.")
        cluster.scale(DISPATCHER, 0)
        _wait(lambda: _changing(cluster) & {DISPATCHER}, say)
    call_command("migrate", interactive=False)


def resume(cluster: Cluster, dispatchers: int, say: Say) -> None:
    """It waits for as long as it takes, so it finishes the upgrade even if Helm has given up."""
    _wait(lambda: _changing(cluster) - {DISPATCHER}, say)
    _, unknown = _compare_migrations()
    if unknown:
        raise Conflict(f"{_too_old(unknown)} Events are accepted, and are sent once you have.")
    cluster.scale(DISPATCHER, dispatchers)
    _wait(lambda: _changing(cluster) & {DISPATCHER}, say)
    say(f"Dispatchers running: {dispatchers}.")


def _changing(cluster: Cluster) -> set[str]:
    """The processes that still have an old pod or lack a new one, and those being removed."""
    deployments, pods = cluster.deployments(), cluster.pods()
    settled = {
        name
        for name, each in deployments.items()
        if each.rolled_out and pods[name] == each.replicas
    }
    return (deployments.keys() | pods.keys()) - settled - {RELEASE, RESUME}


def _wait(unfinished: Callable[[], set[str]], say: Say) -> None:
    said = None
    while names := unfinished():
        if names != said:
            say(f"Waiting for: {', '.join(sorted(names))}.")
            said = names
        time.sleep(POLL_SECONDS)


def _compare_migrations() -> tuple[list[str], list[str]]:
    """Those that this code has and the database lacks, and those of a later release."""
    connection.close()  # It may have been idle for long.
    loader = MigrationLoader(connection)
    applied, known = set(loader.applied_migrations), set(loader.graph.nodes)
    replaced = {key for each in loader.disk_migrations.values() for key in each.replaces}
    # An app that has been removed leaves its migrations in the table.
    later = {key for key in applied - known - replaced if key[0] in loader.migrated_apps}
    return sorted(map(".".join, known - applied)), sorted(map(".".join, later))


def _too_old(unknown: list[str]) -> str:
    return (
        f"This image is older than the database, which has the migration {unknown[-1]}. Its "
        "dispatchers must not run there. Upgrade to an image that has it, or restore a backup."
    )
