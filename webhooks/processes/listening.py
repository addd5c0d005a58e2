"""Opening a port, with an error that says which setting to change."""

import errno
import socket

from django.core.management import CommandError

EVERY_ADDRESS = "0.0.0.0"  # noqa: S104 - a platform's router connects from outside the container


def listen(host: str, port: int) -> socket.socket:
    host = host.strip("[]") or EVERY_ADDRESS
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            reason = f"Port {port} is in use. Stop what listens there, or set PORT to another."
        else:
            reason = f"Cannot listen on HOST {host!r} and PORT {port}: {error}"
        raise CommandError(reason) from None
