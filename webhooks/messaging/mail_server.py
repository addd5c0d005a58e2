"""Handing one email to the mail server, and learning which of its addresses were taken."""

import smtplib
from typing import NamedTuple, cast

from django.conf import settings
from django.core.mail import EmailMessage, get_connection
from django.core.mail.backends import console, dummy, smtp
from django.core.mail.message import sanitize_address


class Receipt(NamedTuple):
    taken: list[str]
    # The SMTP code and text of each refusal, by address.
    refused: dict[str, tuple[int, bytes]]


def is_set() -> bool:
    """Without a server, Django prints an email, files it or drops it, and reports success."""
    # The file backend is a subclass of the console's.
    return not isinstance(get_connection(), console.EmailBackend | dummy.EmailBackend)


def send(subject: str, body: str, to: list[str]) -> Receipt:
    """Raises `OSError` if the server fails, and `ValueError` if an address is malformed."""
    message, backend = EmailMessage(subject, body, to=to), get_connection()
    if not isinstance(backend, smtp.EmailBackend):
        backend.send_messages([message])
        return Receipt(to, {})
    # Django's own `send` reports success if the server takes any one address, and does not say
    # which it refused. So this uses Django's connection, and calls smtplib itself.
    sender = sanitize_address(message.from_email, settings.DEFAULT_CHARSET)
    encoded = {address: sanitize_address(address, settings.DEFAULT_CHARSET) for address in to}
    content = message.message().as_bytes(linesep="\r\n")  # type: ignore[call-arg]
    with backend:
        server = cast(smtplib.SMTP, backend.connection)
        try:
            refused = server.sendmail(sender, list(encoded.values()), content)
        except smtplib.SMTPRecipientsRefused as error:
            return Receipt([], error.recipients)
    return Receipt([address for address in to if encoded[address] not in refused], refused)
