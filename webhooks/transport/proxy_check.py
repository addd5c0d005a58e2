"""Whether the egress proxy itself still answers.

To a request, a frozen proxy and a silent endpoint look the same. So while a request waits, we ask
the proxy something that involves no endpoint, and the request's time-out is our own fault only if
that check failed too.
"""

import math
import threading
import time
from contextlib import closing
from urllib.parse import urlsplit

import pycurl

from webhooks.transport.exchange import Target

# The proxy is checked only once a request has waited this long, and then at this interval.
SILENCE_SECONDS = 1.0
INTERVAL_SECONDS = 0.5
# Short enough that a check can begin and fail within the 5 s of the request that caused it.
TIMEOUT_SECONDS = 1.0

# Any other end, even a refusal or a closed connection, shows that the proxy is running.
_NO_SIGN_OF_LIFE = {
    pycurl.E_OPERATION_TIMEDOUT,
    pycurl.E_COULDNT_CONNECT,
    pycurl.E_COULDNT_RESOLVE_HOST,
}


class ProxyCheck:
    """Runs one check at a time, on a thread of its own."""

    def __init__(self) -> None:
        self._next_at = self._failed_at = -math.inf

    def run_if_due(self, target: Target, waiting_since: float) -> None:
        """`waiting_since` is when the oldest open request began, on the monotonic clock."""
        if time.monotonic() >= max(self._next_at, waiting_since + SILENCE_SECONDS):
            self._next_at = math.inf
            threading.Thread(
                target=self._run, args=[target], name="proxy check", daemon=True
            ).start()

    def failed_since(self, moment: float) -> bool:
        return self._failed_at > moment

    def _run(self, target: Target) -> None:
        try:
            _ask(target)
        except pycurl.error as error:
            if error.args[0] in _NO_SIGN_OF_LIFE:
                self._failed_at = time.monotonic()
        finally:
            self._next_at = time.monotonic() + INTERVAL_SECONDS


def _ask(target: Target) -> None:
    """Send `OPTIONS *`, which is addressed to the server that receives it and is not passed on."""
    proxy = urlsplit(target.proxy)
    with closing(pycurl.Curl()) as curl:
        curl.setopt(pycurl.URL, f"{proxy.scheme}://{proxy.netloc.rpartition('@')[2]}")
        curl.setopt(pycurl.CUSTOMREQUEST, "OPTIONS")
        curl.setopt(pycurl.REQUEST_TARGET, "*")
        curl.setopt(pycurl.HTTPHEADER, ["Max-Forwards: 0"])
        curl.setopt(pycurl.NOBODY, True)
        curl.setopt(pycurl.PROXY, "")
        curl.setopt(pycurl.CAINFO, target.roots)
        curl.setopt(pycurl.NOSIGNAL, True)
        curl.setopt(pycurl.TIMEOUT_MS, int(TIMEOUT_SECONDS * 1000))
        curl.perform()
