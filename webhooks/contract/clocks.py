"""How far we trust clocks, and how long a recurring job may run."""

import time
from collections.abc import Callable
from datetime import timedelta

# How far the clocks of two healthy machines may differ. A stored time that lies further in the
# future than this was written by a clock that has since been corrected.
TOLERANCE = timedelta(seconds=5)
# Most jobs start every 10 s. Each run stops before then and leaves the rest to the next.
RUN_SECONDS = 9


def deadline_check() -> Callable[[], bool]:
    """A function that says whether this run of a job has used up its time."""
    deadline = time.monotonic() + RUN_SECONDS
    return lambda: time.monotonic() >= deadline
