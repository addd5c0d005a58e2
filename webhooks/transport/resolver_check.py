"""Whether our own resolver still gets answers.

A look-up fails in the same way whether our resolver is broken or the name's own servers are. So
when one fails, we ask for a name that involves no merchant. It is a new name each time, so that no
cache can answer, and "there is no such name" passes.
"""

import math
import threading
import time
import uuid
from collections.abc import Callable

# It is reserved by RFC 2606, so nobody can register it. The last dot skips the search domains.
DOMAIN = "example.com."
# The least time between two checks. It is short enough for one to follow a name's first failure
# and come before its second.
INTERVAL_SECONDS = 0.5


class ResolverCheck:
    """Runs one check at a time, on a thread of its own."""

    def __init__(self, gets_answer: Callable[[str], bool]) -> None:
        self._gets_answer = gets_answer
        self._next_at = self._passed_at = self._failed_at = -math.inf

    def run_unless_passed_since(self, moment: float) -> None:
        if time.monotonic() >= self._next_at and not self.passed_since(moment):
            self._next_at = math.inf
            threading.Thread(target=self._run, name="resolver check", daemon=True).start()

    def passed_since(self, moment: float) -> bool:
        return self._passed_at >= moment

    def failed_since(self, moment: float) -> bool:
        return self._failed_at >= moment

    def _run(self) -> None:
        began = time.monotonic()
        if self._gets_answer(f"{uuid.uuid4().hex}.{DOMAIN}"):
            self._passed_at = began
        else:
            self._failed_at = time.monotonic()
        self._next_at = time.monotonic() + INTERVAL_SECONDS
