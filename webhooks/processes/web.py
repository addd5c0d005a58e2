"""The web process: gunicorn starts and watches the workers, and each serves HTTP with uvicorn."""

import errno
import logging
import socket
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.urls import get_resolver
from gunicorn import glogging
from gunicorn.app.base import BaseApplication
from uvicorn_worker import UvicornWorker

from webhooks.processes import (
    STOP_SECONDS,
    connections,
    raise_open_file_limit,
    tune_interpreter,
)
from webhooks.processes.asgi import Application

EVERY_ADDRESS = "0.0.0.0"  # noqa: S104 - a platform's router connects from outside the container
OPEN_FILES = 8192


def run() -> None:
    raise_open_file_limit(OPEN_FILES)
    _Server(
        bind=f"fd://{listen(settings.HOST, settings.PORT).detach()}",
        worker_class=_Worker,
        workers=settings.WEB_CONCURRENCY,
        preload_app=True,
        keepalive=connections.IDLE_SECONDS,
        graceful_timeout=STOP_SECONDS - 1,
        logger_class=_Log,
        # It would be created in the home folder, and shared by every server of that user.
        control_socket_disable=True,
    ).run()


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


class _Worker(UvicornWorker):  # type: ignore[misc]
    CONFIG_KWARGS = {
        "loop": "uvloop",
        "http": connections.LimitedConnection,
        "interface": "asgi3",
        "ws": "none",
        "lifespan": "off",
        # The access log would hold URLs' queries.
        "access_log": False,
        # Django's SECURE_PROXY_SSL_HEADER decides whether to trust a proxy.
        "proxy_headers": False,
        "server_header": False,
        "timeout_graceful_shutdown": STOP_SECONDS - 2,
    }

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        logging.getLogger("uvicorn.error").propagate = True


class _Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, **options: object) -> None:
        self._options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> object:
        # Import the views before the fork, so that workers share them and no request waits.
        get_resolver().url_patterns  # noqa: B018
        application = Application()
        tune_interpreter()
        return connections.reporting_answers(application)


class _Log(glogging.Logger):  # type: ignore[misc]
    """Sends gunicorn's messages through the project's own logging settings."""

    def setup(self, cfg: Any) -> None:
        super().setup(cfg)
        self.error_log.handlers.clear()
        self.error_log.setLevel(logging.NOTSET)
        self.error_log.propagate = True
