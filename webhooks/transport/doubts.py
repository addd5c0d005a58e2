"""The connections that an answer has called into question.

A load balancer ties a connection to one of its servers. If that is the wrong one, or one that is
being taken down, every request on the connection fails while a new connection would work.
"""

from collections import OrderedDict

# 408: the server has lost track of the connection. 421: it led to the wrong server. 502, 503 and
# 504: the server that it led to cannot serve. Any other status is about the request or the
# application, so a new connection would only add a handshake.
STATUSES = frozenset({408, 421, 502, 503, 504})
# Only this many of the latest connections and requests are remembered.
MOST = 8192

# The addresses and ports of its two ends.
Connection = tuple[object, ...]
# A request's URL and event id.
Delivery = tuple[str, str]


class Doubts:
    """A connection that got such a status is not used again.

    The server's other open connections may lead to the same place. Closing them all would answer
    an overload with a burst of handshakes, so only the retry itself avoids them.
    """

    def __init__(self) -> None:
        self._doubted: OrderedDict[Connection | Delivery, bool] = OrderedDict()

    def note(self, status: int, connection: Connection, delivery: Delivery) -> None:
        if status in STATUSES:
            self._doubted[connection] = self._doubted[delivery] = True
            while len(self._doubted) > MOST:
                self._doubted.popitem(last=False)

    def take(self, connection: Connection, delivery: Delivery) -> bool:
        """Whether either is in doubt. Both are forgotten, as the caller uses a new connection."""
        return self._doubted.pop(connection, False) | self._doubted.pop(delivery, False)
