"""One child process with its descendants, and the faults that can befall it."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import psutil

from testbed import sweeper
from testbed.waiting import wait_until


class Process:
    """Starts at once in a process group of its own. `options` go to `subprocess.Popen`."""

    def __init__(self, name: str, command: Sequence[str | Path], log: Path, **options: Any) -> None:
        self.name = name
        self.log_path = log
        with log.open("ab") as output:
            self._log_start = output.tell()
            self._popen = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                **options,
            )
        self.pid = self._popen.pid
        self._ended = False
        sweeper.watch(self.pid)

    @property
    def running(self) -> bool:
        return self._popen.poll() is None

    def log(self) -> str:
        return self.log_path.read_bytes()[self._log_start :].decode(errors="replace")

    def tail(self, lines: int = 40) -> str:
        return "\n".join([f"--- {self.name} ---", *self.log().splitlines()[-lines:]])

    def family(self) -> list[psutil.Process]:
        """The process and all of its descendants."""
        if not self.running:
            return []
        try:
            parent = psutil.Process(self.pid)
            return [parent, *parent.children(recursive=True)]
        except psutil.NoSuchProcess:
            return []

    def wait_ready(self, ready: Callable[[], object], timeout: float = 90) -> None:
        """Wait until `ready` holds. Fails at once, with the log, if the process exits."""

        def check() -> object:
            if not self.running:
                raise RuntimeError(f"{self.name} exited with {self.wait()}.\n{self.tail()}")
            return ready()

        wait_until(check, f"{self.name} to start", timeout=timeout, explain=self.tail)

    def wait(self, timeout: float = 90) -> int:
        """Return the exit status."""
        wait_until(
            lambda: not self.running, f"{self.name} to exit", timeout=timeout, explain=self.tail
        )
        return self._popen.returncode

    def send_signal(self, number: int) -> None:
        """Signal the main process alone, as a supervisor does."""
        self._popen.send_signal(number)

    def freeze(self) -> None:
        self._signal_family(signal.SIGSTOP)

    def thaw(self) -> None:
        self._signal_family(signal.SIGCONT)

    def kill(self) -> None:
        """`kill -9` the process and its descendants."""
        if self._ended:
            return
        self.freeze()  # so that none of them forks, or reacts to another's death
        self._signal_family(signal.SIGKILL)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)  # orphans of a main process that is already gone
        self._popen.wait()
        self._ended = True
        sweeper.forget(self.pid)

    def stop(self, number: int = signal.SIGTERM, timeout: float = 15) -> int:
        """Ask the process to exit, kill it after `timeout`, and return its exit status."""
        try:
            self.thaw()
            self.send_signal(number)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._popen.wait(timeout)
        finally:
            self.kill()
        return self._popen.returncode

    def _signal_family(self, number: int) -> None:
        # Not by process group: each PostgreSQL backend starts its own.
        for member in self.family():
            with contextlib.suppress(psutil.NoSuchProcess):
                member.send_signal(number)
