"""Running several processes as children of one. None is restarted: if one ends, all do."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import IO, Self

from django.core.management import CommandError

from webhooks.processes import NAMES, STOP_SECONDS

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Supervisor:
    def __init__(
        self,
        variables: Mapping[str, str] | None = None,
        log: IO[bytes] | None = None,
        names: Sequence[str] = NAMES,
    ) -> None:
        self._environment = {**os.environ, "PYTHONUNBUFFERED": "1", **(variables or {})}
        self._log, self._names = log, names
        self._children: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Self:
        for name in self._names:
            child = subprocess.Popen(  # noqa: S603 - our own command line
                [*_this_program(), "start", name, "--supervised"],
                env=self._environment,
                stdin=subprocess.PIPE,
                stdout=self._log,
                stderr=self._log,
                # Keeps the terminal's Ctrl-C from them: to Celery a second signal means "abort".
                start_new_session=True,
            )
            self._children.append(child)
        return self

    def __exit__(self, *exception: object) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        for child in self._children:
            child.terminate()
        deadline = time.monotonic() + STOP_SECONDS + 0.5
        for child in self._children:
            with child:
                with suppress(subprocess.TimeoutExpired):
                    child.wait(max(deadline - time.monotonic(), 0))
                # The whole group, since a gunicorn that was killed leaves its workers behind.
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(child.pid, signal.SIGKILL)

    def watch(self, seconds: float = float("inf")) -> None:
        """Wait that long, and raise as soon as a process has ended."""
        deadline = time.monotonic() + seconds
        while True:
            for name, child in zip(self._names, self._children, strict=True):
                if (status := child.poll()) is not None:
                    how = f"with status {status}" if status >= 0 else f"by signal {-status}"
                    raise CommandError(f"The {name} process ended {how}, so all were stopped.")
            if (left := deadline - time.monotonic()) <= 0:
                return
            time.sleep(min(left, 0.2))


def interrupt_on_stop_signals() -> None:
    """Make each of them raise `KeyboardInterrupt`, as Ctrl-C does."""
    for number in STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, signal.default_int_handler)


def stop_when_orphaned() -> None:
    """The supervisor holds the other end of standard input, which closes even on `kill -9`."""

    def wait() -> None:
        while os.read(0, 1):
            pass
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=wait, name="supervisor", daemon=True).start()


def _this_program() -> list[str]:
    """What was typed before the subcommand: `manage.py`, the console script or `-m config`."""
    return [sys.executable, *sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]]
