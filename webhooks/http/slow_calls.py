"""A limit on calls that hold a web thread for seconds, so that others always find one free."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from webhooks.contract.refusals import Busy

WEB_THREADS = 16
MOST = WEB_THREADS // 2
MOST_PER_MERCHANT = MOST // 2

_lock = threading.Lock()
_running: Counter[str] = Counter()


@contextmanager
def admit(merchant_id: str) -> Iterator[None]:
    with _lock:
        if _running[merchant_id] >= MOST_PER_MERCHANT or _running.total() >= MOST:
            raise Busy("Too many tests, verifications and recoveries are running. Try again.")
        _running[merchant_id] += 1
    try:
        yield
    finally:
        with _lock:
            _running[merchant_id] -= 1
