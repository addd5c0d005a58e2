"""`/healthz` for a process that serves nothing else, so that a container's probe can ask it.

Like that of `web`, it says that the process has started and is not frozen. It ignores the database
and Redis, because a restart does not end their outage, and loses answers that are not yet recorded.
"""

import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from django.conf import settings

from webhooks.processes.listening import listen


class _Handler(BaseHTTPRequestHandler):
    # How long a client may keep its thread waiting.
    timeout = 5

    def do_GET(self) -> None:
        found = self.path in ("/healthz", "/healthz/")
        self.send_response_only(HTTPStatus.OK if found else HTTPStatus.NOT_FOUND)
        self.end_headers()

    def log_message(self, format: str, *arguments: object) -> None:
        """It would write plain text, among log lines that are JSON."""


class _Server(ThreadingHTTPServer):
    def server_bind(self) -> None:
        self.socket.close()
        self.socket = listen(settings.HOST, settings.PORT)

    def handle_error(self, request: object, client_address: object) -> None:
        """A probe that hangs up early is no fault of ours."""


def serve_in_background() -> None:
    server = _Server((settings.HOST, settings.PORT), _Handler)
    threading.Thread(target=server.serve_forever, name="healthz", daemon=True).start()
