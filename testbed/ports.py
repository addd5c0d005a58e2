"""Loopback ports for servers that must come back on the same one."""

import random
import socket

# Below the kernel's range for outgoing connections, so that none of those takes a server's port
# while it is down.
_RANGE = range(10_000, 20_000)


def free_port() -> int:
    """A port that no other test or drill gets while this process lives, even if nothing listens."""
    for port in random.SystemRandom().sample(_RANGE, len(_RANGE)):
        with socket.socket() as probe, socket.socket(type=socket.SOCK_DGRAM) as reservation:
            try:
                reservation.bind(("127.0.0.1", port))
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            # The UDP port of that number stays bound, which is no hindrance to a TCP server.
            reservation.detach()
        return port
    raise RuntimeError(f"Found no free loopback port from {_RANGE.start} to {_RANGE.stop - 1}.")
