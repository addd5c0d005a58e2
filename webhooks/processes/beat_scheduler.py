"""django-celery-beat's scheduler, made to space jobs out and to survive a clock that is put back.

The stock one waits until the clock has passed each job's last run again, so correcting a clock
that ran an hour ahead would stop every job for an hour.
"""

import time
from datetime import UTC, datetime
from typing import Any

from django import db
from django.utils import timezone
from django_celery_beat import schedulers
from django_celery_beat.models import PeriodicTasks

# Most jobs have the same period. Started together, they would take the CPU from payments for about
# a tenth of a second, so each starts this long after the one before.
GAP_SECONDS = 0.1

_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


class Entry(schedulers.ModelEntry):  # type: ignore[misc]
    def __init__(self, model: Any, app: Any = None) -> None:
        super().__init__(model, app)
        if model.last_run_at > timezone.now():
            self.last_run_at = model.last_run_at = _LONG_AGO


class Scheduler(schedulers.DatabaseScheduler):  # type: ignore[misc]
    Entry = Entry
    _changed_at: datetime | None = None
    _checked_at = 0.0

    def apply_entry(self, entry: Any, producer: Any = None) -> None:
        super().apply_entry(entry, producer)
        time.sleep(GAP_SECONDS)

    def schedule_changed(self) -> bool:
        """True makes the scheduler load the jobs again and work out when each is due."""
        db.close_old_connections()
        last_change, last_check = self._changed_at, self._checked_at
        self._changed_at, self._checked_at = PeriodicTasks.last_change(), time.time()
        # The stock scheduler overlooks a change that is dated before the previous one.
        return self._changed_at != last_change or self._checked_at < last_check
