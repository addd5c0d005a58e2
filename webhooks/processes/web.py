"""The web process: gunicorn starts and watches the workers, and each serves HTTP with uvicorn."""

import logging
from typing import Any

from django.conf import settings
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
from webhooks.processes.listening import listen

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
