"""Ends our process groups and removes our folders if we die without doing so ourselves.

`with` blocks cover failures and Ctrl-C, but not SIGTERM or SIGKILL. So this file also runs as a
small child that is told what exists, and acts when its standard input closes.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from functools import cache

_lock = threading.Lock()


def watch(leftover: int | os.PathLike[str]) -> None:
    """Register a process group, by its id, or a folder, by its absolute path."""
    _tell(f"+{leftover}\n")


def forget(leftover: int | os.PathLike[str]) -> None:
    _tell(f"-{leftover}\n")


def _tell(line: str) -> None:
    with _lock:
        pipe = _child().stdin
        assert pipe is not None
        pipe.write(line.encode())


@cache
def _child() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-I", "-S", __file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        bufsize=0,
    )


def _sweep() -> None:
    leftovers: set[str] = set()
    for line in sys.stdin:
        (leftovers.add if line[0] == "+" else leftovers.discard)(line[1:-1])
    groups = {name for name in leftovers if name.isdigit()}
    # SIGINT first, on which PostgreSQL gives back its shared memory.
    for number, pause in ((signal.SIGCONT, 0), (signal.SIGINT, 1), (signal.SIGKILL, 0.2)):
        for group in groups:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(int(group), number)
        time.sleep(pause if groups else 0)
    for folder in leftovers - groups:
        if os.path.ismount(folder):
            subprocess.run(["umount", "--lazy", folder], check=False)
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _sweep()
