"""The API and the pages, under gunicorn."""

import errno
import logging
import re
import socket
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.core.servers.basehttp import get_internal_wsgi_application
from django.urls import get_resolver
from gunicorn import glogging
from gunicorn.app.base import BaseApplication

from webhooks.http import slow_calls
from webhooks.processes import STOP_SECONDS, collect_garbage_seldom

EVERY_ADDRESS = "0.0.0.0"  # noqa: S104 - a platform's router connects from outside the container


def run() -> None:
    _Server(
        bind=f"fd://{listen(settings.HOST, settings.PORT).detach()}",
        worker_class="gthread",
        workers=settings.WEB_CONCURRENCY,
        threads=slow_calls.WEB_THREADS,
        preload_app=True,
        # Longer than a load balancer's usual 60 s, so that it never reuses a socket as we close it.
        keepalive=75,
        graceful_timeout=STOP_SECONDS - 1,
        logger_class=_Log,
        post_request=_discard_refused_body,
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


def _discard_refused_body(worker: Any, request: Any, environ: Any, response: Any) -> None:
    """Many clients read nothing until they have sent everything, and would miss the 413."""
    if getattr(response, "status_code", None) == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
        with suppress(OSError):
            environ["gunicorn.socket"].settimeout(2)
            for _ in range(512):  # 32 MiB, four times the largest body that we accept
                if not request.body.read(65_536):
                    break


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
        application = get_internal_wsgi_application()
        collect_garbage_seldom()
        return application


class _Log(glogging.Logger):  # type: ignore[misc]
    """Sends gunicorn's messages through the project's own logging settings."""

    def setup(self, cfg: Any) -> None:
        super().setup(cfg)
        self.error_log.handlers.clear()
        self.error_log.setLevel(logging.NOTSET)
        self.error_log.propagate = True
        self.error_log.addFilter(_without_request_text)


def _without_request_text(record: logging.LogRecord) -> bool:
    """gunicorn quotes a request that it could not serve, with its query or a header's value."""
    if record.levelno >= logging.WARNING:
        record.msg, record.args = re.split(r"\?|:? ['\"]", record.getMessage())[0], ()
    return True
