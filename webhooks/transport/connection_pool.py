"""libcurl's open connections, and the waiting on their sockets."""

import math
import selectors
import socket
import time
from contextlib import closing, suppress
from functools import lru_cache

import pycurl

# A connection that has been idle for this long is closed. Few servers keep one longer, and it is
# well below the 4 minutes after which some NAT gateways drop one without a word.
IDLE_SECONDS = 90
# A target's separate connections are closed once it has not used them for this long.
# That is also how they go when its time on TLS 1.2 ends, since nothing can use them afterwards.
SEPARATE_IDLE_SECONDS = 5

# What to wait for on a socket, by what libcurl asks for.
_EVENTS = {
    pycurl.POLL_IN: selectors.EVENT_READ,
    pycurl.POLL_OUT: selectors.EVENT_WRITE,
    pycurl.POLL_INOUT: selectors.EVENT_READ | selectors.EVENT_WRITE,
}


def _new_caches(key: object) -> pycurl.CurlShare:
    """For one target's TLS sessions and pinned addresses."""
    caches = pycurl.CurlShare()
    caches.setopt(pycurl.SH_SHARE, pycurl.LOCK_DATA_DNS)
    caches.setopt(pycurl.SH_SHARE, pycurl.LOCK_DATA_SSL_SESSION)
    return caches


class ConnectionPool:
    """Only one thread may use it. Others end its wait by making `wake_up` readable."""

    def __init__(self, size: int, wake_up: socket.socket) -> None:
        self._wake_up = wake_up
        self._timer = math.inf
        # Gives the caches for a `Target.cache_key`. They take 9 KB, so only recent ones are kept.
        self.caches = lru_cache(size)(_new_caches)
        # By `Target.cache_key`, each with when it is to be dropped, and in that order.
        self._separate: dict[object, tuple[pycurl.CurlShare, float]] = {}
        # `CurlMulti.select` is no use here: it skips descriptors above 1023.
        self._selector = selectors.DefaultSelector()
        self._selector.register(wake_up, selectors.EVENT_READ)
        self._multi = pycurl.CurlMulti()
        self._multi.setopt(pycurl.M_MAXCONNECTS, size)
        self._multi.setopt(pycurl.M_MAX_TOTAL_CONNECTIONS, size)
        self._multi.setopt(pycurl.M_SOCKETFUNCTION, self._watch)
        self._multi.setopt(pycurl.M_TIMERFUNCTION, self._set_timer)

    def separate_caches(self, key: object) -> pycurl.CurlShare:
        """Caches that hold the target's connections too, so that no other target can reuse one."""
        if key in self._separate:
            caches, _ = self._separate.pop(key)
        else:
            caches = _new_caches(key)
            caches.setopt(pycurl.SH_SHARE, pycurl.LOCK_DATA_CONNECT)
        self._separate[key] = caches, time.monotonic() + SEPARATE_IDLE_SECONDS
        return caches

    def start(self, handle: pycurl.Curl) -> None:
        """It begins at the next `run_due` or `serve`."""
        handle.setopt(pycurl.MAXAGE_CONN, IDLE_SECONDS)
        self._multi.add_handle(handle)

    def serve(self, longest_wait: float) -> None:
        """Wait until there is something to read, write or time out, and do it."""
        if self._separate:
            longest_wait = min(longest_wait, self._drop_unused_separate())
        wait = min(self._timer - time.monotonic(), longest_wait)
        for key, events in self._selector.select(None if wait == math.inf else wait):
            if key.fileobj is self._wake_up:
                self._wake_up.recv(4096)
            else:
                readable = pycurl.CSELECT_IN if events & selectors.EVENT_READ else 0
                writable = pycurl.CSELECT_OUT if events & selectors.EVENT_WRITE else 0
                self._multi.socket_action(key.fd, readable | writable)
        self.run_due()

    def run_due(self) -> bool:
        """Begin new transfers and time out old ones. Returns whether there were any."""
        if self._timer > time.monotonic():
            return False
        self._timer = math.inf
        self._multi.socket_action(pycurl.SOCKET_TIMEOUT, 0)
        return True

    def take_ended(self) -> list[tuple[pycurl.Curl, int, str]]:
        """Each handle that has ended, with libcurl's error code and message."""
        _, succeeded, failed = self._multi.info_read()
        if not succeeded and not failed:
            return []
        ended = [*((handle, pycurl.E_OK, "") for handle in succeeded), *failed]
        for handle, _, _ in ended:
            self._multi.remove_handle(handle)
        return ended

    def close_idle(self) -> None:
        """Call it only when no transfer is running.

        libcurl closes idle connections only when a transfer looks for one. While requests flow
        they see to it. Here a transfer is run that is refused its socket, and so sends nothing.
        """
        with closing(pycurl.Curl()) as handle:
            handle.setopt(pycurl.URL, "http://127.0.0.1/")
            handle.setopt(pycurl.PROXY, "")
            handle.setopt(pycurl.NOSIGNAL, True)
            handle.setopt(pycurl.OPENSOCKETFUNCTION, lambda purpose, peer: pycurl.SOCKET_BAD)
            self.start(handle)
            while not self.take_ended():
                self.serve(math.inf)

    def close(self) -> None:
        with self._selector:
            self._multi.close()
        self._separate.clear()

    def _drop_unused_separate(self) -> float:
        """Returns the seconds until the next are due.

        libcurl closes their connections when the last reference goes, and a running transfer
        keeps one.
        """
        while self._separate:
            key = next(iter(self._separate))
            if (left := self._separate[key][1] - time.monotonic()) > 0:
                return left
            del self._separate[key]
        return math.inf

    def _watch(self, what: int, descriptor: int, multi: object, data: object) -> None:
        if what not in _EVENTS:
            with suppress(KeyError):
                self._selector.unregister(descriptor)
            return
        try:
            self._selector.register(descriptor, _EVENTS[what])
        except KeyError:
            self._selector.modify(descriptor, _EVENTS[what])

    def _set_timer(self, milliseconds: int) -> None:
        self._timer = math.inf if milliseconds < 0 else time.monotonic() + milliseconds / 1000
