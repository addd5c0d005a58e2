"""The long-running processes of the `Procfile`, and a supervisor that runs them together."""

import gc
import logging
import os
import resource
import signal
import sys
import threading

NAMES = ("web", "dispatcher", "worker", "beat")

# How long a process may take to stop. Docker kills at 10 s, the least of the usual supervisors.
STOP_SECONDS = 9

logger = logging.getLogger(__name__)


def tune_interpreter() -> None:
    # This keeps the garbage collector from walking the modules, which never become garbage.
    gc.freeze()
    # By default, what is in flight at the peak survives enough collections to cause a full one
    # every few seconds, which holds a dispatcher up for 35 ms.
    gc.set_threshold(20_000)
    # A thread that serves sockets waits this long, each time that it needs the interpreter back.
    sys.setswitchinterval(0.001)


def raise_open_file_limit(wanted: int) -> None:
    """The usual soft limit of 1,024 is fewer than the sockets that we keep open."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard != resource.RLIM_INFINITY and hard < wanted:
        logger.warning("The open-file limit is %d. The peak needs %d.", hard, wanted)
        wanted = hard
    if soft != resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def exit_after(seconds: float) -> None:
    """End the process then, if its orderly shutdown is still waiting for a server."""
    timer = threading.Timer(seconds, os._exit, [1])
    timer.daemon = True
    timer.start()


def stop_on_signals() -> threading.Event:
    """The event is set by SIGTERM or Ctrl-C, and the process then has `STOP_SECONDS` to end."""
    stopping = threading.Event()

    def stop(*_: object) -> None:
        stopping.set()
        exit_after(STOP_SECONDS)

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    return stopping
