"""Giving the memory of closed connections back to the system.

OpenSSL allocates about 80 KB of buffers for a connection, and writes to only the start of each, so
most of those pages never become resident. But the allocator builds the next connection out of the
pages that the last one wrote to, at other offsets. Left alone, all of them end up resident.
"""

import ctypes
import math
import time

# Free pages are given back each time that this many connections have been opened.
CONNECTIONS = 32
# It takes longer the more there is to give back, and may have this share of the thread's time.
SHARE_OF_TIME = 0.02

# Only glibc has it.
_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


class FreeMemory:
    def __init__(self) -> None:
        self._opened = 0
        self._not_before = -math.inf

    def note_new_connection(self) -> None:
        self._opened += 1
        if self._opened >= CONNECTIONS and time.monotonic() >= self._not_before:
            self.give_back()

    def give_back(self) -> None:
        began = time.thread_time()
        if _malloc_trim:
            _malloc_trim(ctypes.c_size_t(0))
        self._opened = 0
        self._not_before = time.monotonic() + (time.thread_time() - began) / SHARE_OF_TIME
