"""Whether this process can accept events. That takes the database, and not the broker."""

from django import db
from django.db.migrations.executor import MigrationExecutor

from webhooks.operations import storage

_migrated = False


def problem() -> str | None:
    global _migrated  # noqa: PLW0603 - reading the migrations is slow, and they are never undone
    if fault := storage.fault():
        return fault
    if not _migrated:
        try:
            executor = MigrationExecutor(db.connection)
        except db.Error:
            return storage.SILENT
        _migrated = not executor.migration_plan(executor.loader.graph.leaf_nodes())
    return None if _migrated else "The release step has not run for this version."
