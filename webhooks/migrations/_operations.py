"""Changing tables that are in use, and too large to be copied."""

import time
from typing import Any

from django.db import OperationalError, migrations, transaction
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from webhooks.sql import database_errors

# Longer than the one second after which PostgreSQL cancels an autovacuum that is in the way.
LOCK_SECONDS = 1.5
# How long a migration goes on trying, as while a dump is running.
PATIENCE_SECONDS = 600


class AddColumn(migrations.AddField):
    """For a field with a constant `db_default`. On SQLite, `AddField` would copy the table."""

    def database_forwards(
        self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any
    ) -> None:
        model = to_state.apps.get_model(app_label, self.model_name)
        BaseDatabaseSchemaEditor.add_field(schema_editor, model, model._meta.get_field(self.name))


class OnlineMigration(migrations.Migration):
    """One that runs beside traffic.

    On PostgreSQL, everything queues behind a statement that waits for a table's lock. So it waits
    only briefly, and then lets go of all that it holds and tries again.
    """

    def apply(self, project_state: Any, schema_editor: Any, collect_sql: bool = False) -> Any:
        if schema_editor.connection.vendor != "postgresql" or collect_sql:
            return super().apply(project_state, schema_editor, collect_sql)
        give_up_at = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                with transaction.atomic():
                    schema_editor.execute(f"SET LOCAL lock_timeout = '{LOCK_SECONDS}s'")
                    state = super().apply(project_state.clone(), schema_editor)
                    while schema_editor.deferred_sql:
                        schema_editor.execute(schema_editor.deferred_sql.pop(0), None)
                    return state
            except OperationalError as error:
                if not database_errors.is_blocked(error) or time.monotonic() > give_up_at:
                    raise
            schema_editor.deferred_sql.clear()
            time.sleep(LOCK_SECONDS)
