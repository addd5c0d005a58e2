"""A transaction in few round trips to PostgreSQL.

psycopg2 waits for an answer to each statement, `BEGIN` and `COMMIT` included. But PostgreSQL takes
several statements in one message, and answers with the rows of the last. So here a statement whose
result nobody reads is held back, and travels in front of the next one. Their order is kept, whether
the next one is ours or the ORM's.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import psycopg2
from django.db import connection, transaction
from psycopg2.extensions import TRANSACTION_STATUS_IDLE

from webhooks.sql.backend import vendor


class _Pipeline:
    """What Django calls in place of running a statement. See its `execute_wrapper`."""

    def __init__(self) -> None:
        self.held: list[tuple[str, Any]] = []

    def __call__(
        self, execute: Callable[..., Any], statement: str, values: Any, many: bool, context: Any
    ) -> Any:
        if not self.held:
            return execute(statement, values, many, context)
        if many:
            self.send_held()
            return execute(statement, values, many, context)
        together, self.held = [*self.held, (statement, values)], []
        bound = (context["cursor"].mogrify(*each) for each in together)
        return execute(b"\n;\n".join(bound), None, False, context)

    def send_held(self) -> None:
        if self.held:
            with connection.cursor() as cursor:
                cursor.execute(*self.held.pop())


@contextmanager
def pipelined_transaction() -> Iterator[None]:
    """`transaction.atomic`, in which `sql.execute` waits for the next statement or the commit.

    So a statement's error can be raised by a later one. Do not catch database errors inside it.
    """
    outermost = not connection.in_atomic_block
    with transaction.atomic():
        if vendor() != "postgresql":
            yield
            return
        pipeline = _Pipeline()
        with connection.execute_wrapper(pipeline), _by_hand() if outermost else nullcontext():
            if outermost:
                hold("BEGIN")
            yield
            if not transaction.get_rollback():
                if outermost:
                    hold("COMMIT")
                pipeline.send_held()


def hold(statement: str, values: Any = None) -> bool:
    """Keep a statement for the next round trip. Returns False outside a pipelined transaction."""
    for wrapper in connection.execute_wrappers:
        if isinstance(wrapper, _Pipeline):
            wrapper.held.append((statement, values))
            return True
    return False


@contextmanager
def _by_hand() -> Iterator[None]:
    """Stop the driver from sending `BEGIN` and `COMMIT`, and roll back what is left open."""
    driver = connection.connection
    driver.autocommit = True
    try:
        yield
    finally:
        try:
            if driver.info.transaction_status != TRANSACTION_STATUS_IDLE:
                with driver.cursor() as cursor:
                    cursor.execute("ROLLBACK")
        except psycopg2.Error:
            # Closing also ends the transaction, and Django then makes a new connection.
            connection.close()
