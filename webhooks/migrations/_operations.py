"""Changing tables that are in use, and too large to be copied."""

import logging
import random
import time
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from django.db import OperationalError, migrations, transaction
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from webhooks.sql import database_errors

# Longer than the one second after which PostgreSQL cancels an autovacuum that is in the way.
VACUUM_SECONDS = 1.5
# How long traffic may queue while a migration waits for all of its tables.
LOCK_SECONDS = 0.7
# How long it then waits for any other lock, such as the one that a foreign key's target needs.
FURTHER_LOCK_SECONDS = 0.05
# How long traffic has to catch up between two tries.
REST_SECONDS = 1
# How long a migration goes on trying, as while a dump is running.
PATIENCE_SECONDS = 600
# PostgreSQL's SQLSTATE for a statement that has run out of time.
_TIMED_OUT = "57014"

logger = logging.getLogger(__name__)


class AddColumn(migrations.AddField):
    """For a field with a constant `db_default`. On SQLite, `AddField` would copy the table."""

    def database_forwards(
        self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any
    ) -> None:
        model = to_state.apps.get_model(app_label, self.model_name)
        BaseDatabaseSchemaEditor.add_field(schema_editor, model, model._meta.get_field(self.name))


class AddIndexConcurrently(migrations.AddIndex):
    """Stops no writer on PostgreSQL. Its migration needs `atomic = False`, and nothing else in it."""

    def database_forwards(
        self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any
    ) -> None:
        model = to_state.apps.get_model(app_label, self.model_name)
        concurrently = schema_editor.connection.vendor == "postgresql"
        # A run that was interrupted may have left an unfinished index.
        how = "CONCURRENTLY" if concurrently else ""
        schema_editor.execute(f"DROP INDEX {how} IF EXISTS {self.index.name}")
        schema_editor.add_index(model, self.index, **{"concurrently": True} if concurrently else {})


class OnlineMigration(migrations.Migration):
    """One that runs beside traffic.

    On PostgreSQL, everything queues behind a statement that waits for a table's lock. After one
    second in that queue a publisher looks for a deadlock, and is the one to fail if it finds one.
    So the migration asks for all of its tables at once, and waits for less than a second. If that
    is not enough, it lets go of them and tries again.
    """

    # The tables that it alters other than by adding a field.
    also_alters: Sequence[str] = ()

    def apply(self, project_state: Any, schema_editor: Any, collect_sql: bool = False) -> Any:
        if schema_editor.connection.vendor != "postgresql" or collect_sql:
            return super().apply(project_state, schema_editor, collect_sql)
        tables, states = self._tables(project_state), self._states(project_state)
        give_up_at, has_said = time.monotonic() + PATIENCE_SECONDS, False
        while True:
            try:
                with transaction.atomic():
                    _lock(schema_editor, tables)
                    for operation, change in zip(self.operations, pairwise(states), strict=True):
                        operation.database_forwards(self.app_label, schema_editor, *change)
                    while schema_editor.deferred_sql:
                        schema_editor.execute(schema_editor.deferred_sql.pop(0), None)
                    return states[-1]
            except OperationalError as error:
                if not _has_waited_too_long(error) or time.monotonic() > give_up_at:
                    raise
            if not has_said:
                logger.warning(
                    "%s is waiting for other transactions on %s",
                    self,
                    ", ".join(tables) or "its tables",
                )
                has_said = True
            schema_editor.deferred_sql.clear()
            time.sleep(REST_SECONDS)
            # Under steady traffic, only the order in which publishers take the tables may succeed.
            random.shuffle(tables)

    def _states(self, first: Any) -> list[Any]:
        """The models before and after each operation. Making them is too slow to do under a lock."""
        states = [first]
        for operation in self.operations:
            if isinstance(operation, migrations.RunPython):
                states[-1].clear_delayed_apps_cache()
            states[-1].apps.get_models()
            states.append(states[-1].clone())
            operation.state_forwards(self.app_label, states[-1])
        return states

    def _tables(self, state: Any) -> list[str]:
        altered = [
            state.apps.get_model(self.app_label, operation.model_name)._meta.db_table
            for operation in self.operations
            if isinstance(operation, migrations.AddField)
            and (self.app_label, operation.model_name_lower) in state.models
        ]
        return list(dict.fromkeys([*self.also_alters, *altered]))


def _lock(editor: Any, tables: Sequence[str]) -> None:
    if names := ", ".join(tables):
        # This first lock ends any vacuum of the tables, and no reader or writer waits for it.
        editor.execute(f"SET LOCAL lock_timeout = '{VACUUM_SECONDS}s'")
        editor.execute(f"LOCK TABLE {names} IN SHARE UPDATE EXCLUSIVE MODE")
        # `lock_timeout` would start again for each table and each partition.
        editor.execute(f"SET LOCAL statement_timeout = '{LOCK_SECONDS}s'")
        editor.execute(f"LOCK TABLE {names} IN ACCESS EXCLUSIVE MODE")
        editor.execute("SET LOCAL statement_timeout = DEFAULT")
    editor.execute(f"SET LOCAL lock_timeout = '{FURTHER_LOCK_SECONDS}s'")


def _has_waited_too_long(error: OperationalError) -> bool:
    return database_errors.is_blocked(error) or database_errors.sqlstate(error) == _TIMED_OUT
