"""An SMTP server on loopback that keeps what it is sent."""

import email
import email.policy
from email.message import EmailMessage

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import Envelope

from testbed.ports import free_port
from testbed.throwaway import Throwaway


class Mailbox(Throwaway):
    """`url` is for EMAIL_URL. It stays the same across `stop` and `start`."""

    def __init__(self) -> None:
        super().__init__()
        self.port = free_port()
        self.url = f"smtp://127.0.0.1:{self.port}"
        # The SMTP reply with which to refuse an address.
        self.refusals: dict[str, str] = {}
        self._mail: list[tuple[list[str], EmailMessage]] = []
        self._server: Controller | None = None

    def messages(self, to: str | None = None) -> list[EmailMessage]:
        return [message for recipients, message in self._mail if to is None or to in recipients]

    def start(self) -> None:
        if self._server is None:
            server = Controller(
                self, "127.0.0.1", self.port, server_hostname="localhost", ready_timeout=30
            )
            server.start()
            self._server = server

    def stop(self) -> None:
        if self._server is not None:
            self._server.stop()
            self._server = None

    async def handle_RCPT(  # noqa: N802
        self, _server: object, _session: object, envelope: Envelope, address: str, _options: object
    ) -> str:
        if address in self.refusals:
            return self.refusals[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, _server: object, _session: object, envelope: Envelope) -> str:  # noqa: N802
        message = email.message_from_bytes(
            envelope.original_content or b"", policy=email.policy.default
        )
        self._mail.append((envelope.rcpt_tos, message))
        return "250 OK"

    def _open(self) -> None:
        self._cleanup.callback(self.stop)
        self.start()
