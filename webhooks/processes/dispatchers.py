"""The `dispatcher` line. One process fills about one core, so with more cores it starts several."""

import math
import os
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.db import connection

from webhooks.processes import supervisor

# Each has its own connections to the database, and a few of them already outrun its disk.
MOST_BY_DEFAULT = 8
CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def run() -> None:
    if (wanted := count()) == 1:
        from webhooks.processes import workers  # noqa: PLC0415 - a supervisor needs none of it

        workers.run_dispatcher()
        return
    supervisor.interrupt_on_stop_signals()
    children = supervisor.Supervisor({"WEBHOOKS_DISPATCHERS": "1"}, names=["dispatcher"] * wanted)
    with suppress(KeyboardInterrupt), children:
        children.watch()


def count() -> int:
    if settings.WEBHOOKS_DISPATCHERS:
        return int(settings.WEBHOOKS_DISPATCHERS)
    if connection.vendor == "sqlite":
        return 1  # It has one writer at a time.
    # One core is left for the threads that do TLS, which do not hold the interpreter.
    return min(max(_cores() - 1, 1), MOST_BY_DEFAULT)


def _cores() -> int:
    """A container sees all of its host's cores, whatever share of them it is given."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    with suppress(OSError, ValueError):
        quota, period = map(int, CPU_QUOTA.read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores
