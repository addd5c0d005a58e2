"""Turning the rows of one outbox into events.

- Nothing may be lost. So a row is deleted only after it is committed here, as an event or as a
  rejected publish.
- Nothing may be doubled, though a crash between the two steps has a row read again. So its default
  idempotency key is made from the row alone.
- Rows go in the order of their ids. So only one submission is in progress at a time.
- One database's outage must delay no other. So each outbox has a reader and a thread of its own.
"""

import logging
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from django import db

from webhooks.contract.refusals import Overloaded, TooLarge
from webhooks.models import Installation
from webhooks.publishing import group_commit, raw_events
from webhooks.publishing.group_commit import GROUP_BYTES, GROUP_EVENTS
from webhooks.publishing.outbox import leases
from webhooks.publishing.outbox.table import MOST_BYTES, Row, Table, Unreadable
from webhooks.publishing.submissions import Submission
from webhooks.reporting import heartbeats

# How long we wait before we look for new rows. Notifications would not pass PgBouncer.
POLL_SECONDS = 0.05
# How often the lease is renewed, or asked for by a reader that does not have it.
RENEW_SECONDS = 1
# How long we wait after a fault of either database.
RETRY_SECONDS = 1
# A database that has not answered a call for this long is reported.
SILENT_SECONDS = 10
# A copy of our database reads only a table that has this comment, which no real outbox has.
FOR_COPIES = "not production"

logger = logging.getLogger(__name__)


class Reader:
    def __init__(self, name: str, parameters: Mapping[str, object]) -> None:
        self.name, self._table = name, Table(parameters)
        self._commits = group_commit.of_this_process()
        self._has_lease = False
        self._renew_at = 0.0
        # When the oldest waiting row was created or, if none waits, when we saw that.
        self._read_until: float | None = None
        # Whether the last submission failed.
        self._failed = False
        self._fault: str | None = None

    def fault(self) -> str | None:
        """Why the outbox is not being read. Any thread may ask."""
        busy_since = self._table.busy_since
        if busy_since is not None and time.monotonic() - busy_since > SILENT_SECONDS:
            return f"it has not answered for {time.monotonic() - busy_since:.0f} s"
        return self._fault

    def run(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            stopping.wait(self.take_turn(stopping))
        self._give_up()
        self._table.close()

    def take_turn(self, stopping: threading.Event) -> float:
        """Read the outbox once, if it is ours to read. Returns the seconds until the next turn."""
        try:
            if not self._keep_lease():
                self._fault = None
                self._table.close()
                return RENEW_SECONDS
            wait = self._drain(stopping)
        except Unreadable as error:
            if self._fault is None:
                logger.error("The outbox %s cannot be read: %s", self.name, str(error))
            self._fault = str(error)
            self._give_up()  # Another reader may be able to reach it.
            return RETRY_SECONDS
        except Exception as error:
            logger.warning("Rows of the outbox %s will be tried again: %s", self.name, error)
            db.connection.close()
            return RETRY_SECONDS
        if self._fault is not None:
            logger.warning("The outbox %s is being read again", self.name)
            self._fault = None
        return wait

    def _keep_lease(self) -> bool:
        if time.monotonic() >= self._renew_at:
            heartbeats.pulse(heartbeats.OUTBOX)
            self._has_lease = leases.take(self.name, self._read_until)
            self._read_until = None
            if self._has_lease:
                self._check_that_we_may_delete()
            self._renew_at = time.monotonic() + RENEW_SECONDS
        return self._has_lease

    def _check_that_we_may_delete(self) -> None:
        """It is checked again and again, since either database can be replaced while we run."""
        is_copy = Installation.objects.filter(copied=True).exists()
        if is_copy and self._table.comment().strip().lower() != FOR_COPIES:
            raise Unreadable(
                "our database is a copy, and this may be the original's outbox. If it is not, "
                f"run there: COMMENT ON TABLE webhook_outbox IS '{FOR_COPIES}'"
            )
        # This finds a missing privilege or a standby before the first payment does.
        self._table.delete([])

    def _give_up(self) -> None:
        self._renew_at = 0
        with suppress(db.Error):  # Then the lease runs out by itself.
            leases.give_up(self.name)

    def _drain(self, stopping: threading.Event) -> float:
        began = time.monotonic()
        rows = self._table.oldest()
        read_seconds = time.monotonic() - began
        self._read_until = rows[0].created if rows else began
        groups = list(_groups(rows))
        for group in groups:
            if stopping.is_set():
                break
            # What has been read is finished even without the lease. Otherwise two readers whose
            # reads outlast it would take it from each other for ever.
            self._keep_lease()
            self._accept(group)
            self._delete(group)
        # Without a backlog, we keep the publisher's database busy for half of the time at most.
        return 0 if len(groups) > 1 else max(POLL_SECONDS, read_seconds)

    def _accept(self, rows: Sequence[Row]) -> None:
        decided = threading.Event()
        submission = Submission(
            [raw_events.parse(row.text, _key_of(row)) for row in rows],
            sum(len(row.text) for row in rows),
            on_done=lambda _: decided.set(),
        )
        self._submit(submission)
        decided.wait()
        self._failed = submission.error is not None
        if submission.error:
            raise submission.error
        for row, result in zip(rows, submission.results, strict=True):
            if isinstance(result, Exception):
                self._reject(row, result)

    def _submit(self, submission: Submission) -> None:
        """There is no room while many other outboxes are catching up."""
        while True:
            with suppress(Overloaded):
                # What has failed once could make every group fail, and with it other outboxes.
                return self._commits.submit(submission, alone=self._failed)
            time.sleep(POLL_SECONDS)

    def _reject(self, row: Row, error: Exception) -> None:
        if row.cut_off:
            error = TooLarge(f"is so large that only {MOST_BYTES:,} characters were kept.", "body")
        label = f"outbox:{row.id}:{self.name}"
        raw_events.reject(row.text, _key_of(row), error, label=label, raw=row.text)

    def _delete(self, rows: Sequence[Row]) -> None:
        if self._table.delete(rows) == len(rows):
            return
        # Usually another reader was first. But a trigger or a policy can keep a row with no error.
        if {row.fingerprint for row in rows} & {row.fingerprint for row in self._table.oldest()}:
            raise Unreadable("a trigger, rule or row policy keeps its rows from being deleted")


def _key_of(row: Row) -> str:
    """The outbox's name is left out, since a new address must not make its rows new events."""
    return f"outbox:{row.fingerprint}"


def _groups(rows: Sequence[Row]) -> Iterator[list[Row]]:
    """Runs of rows that each fit into one commit."""
    group: list[Row] = []
    size = 0
    for row in rows:
        if group and (len(group) == GROUP_EVENTS or size + len(row.text) > GROUP_BYTES):
            yield group
            group, size = [], 0
        group.append(row)
        size += len(row.text)
    if group:
        yield group
