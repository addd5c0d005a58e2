"""Email that survives a mail server being down: stored first, then sent until it is taken."""

import logging
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from merchants.models import PLATFORM, Merchant
from webhooks.messaging import email_templates, mail_server
from webhooks.models import Notice

# Longer than a whole SMTP conversation may take, so that no two workers send one notice.
CLAIM = timedelta(minutes=2)
# The wait after an email's first failure. It doubles with each further one.
FIRST_WAIT = timedelta(seconds=5)
# The doubling stops here.
LONGEST_WAIT = timedelta(minutes=5)
# Once an email has reached someone, an address that is refused "for now" is tried until the email
# is this old. Some servers answer so for ever, as to a misspelt domain.
PARTLY_SENT_PATIENCE = timedelta(hours=1)
# SMTP codes from this one up mean that trying again will not help.
PERMANENT_REFUSAL = 500

Outcome = Notice.Outcome

logger = logging.getLogger(__name__)


def queue(
    key: str, merchant: Merchant | None, subject: str, template: str, **context: object
) -> None:
    """Write an email from a template, and store it."""
    store(key, merchant, *email_templates.write(template, subject, merchant, **context))


def store(key: str, merchant: Merchant | None, subject: str, body: str) -> None:
    """Store an email for a merchant or, with none, the operators. Each `key` is sent once."""
    defaults = {"merchant": merchant, "subject": subject, "body": body}
    Notice.objects.get_or_create(key=key, defaults=defaults)


def send_due() -> None:
    due = Notice.objects.filter(due_at__lte=timezone.now(), sent_at=None)
    for notice in due.select_related("merchant").order_by("due_at")[:500]:
        unclaimed = due.filter(id=notice.id, due_at=notice.due_at)
        if not unclaimed.update(due_at=timezone.now() + CLAIM):
            continue
        notice.tries += 1
        try:
            _send(notice)
        except (OSError, ValueError) as error:
            away = isinstance(error, OSError)
            extra = {"mail_server_away": away}
            logger.warning(
                "Notice %d was not sent (%s)", notice.id, type(error).__name__, extra=extra
            )
            _retry_later(notice, repr(error))
            if away:
                return  # The others would wait on it too.


def _send(notice: Notice) -> None:
    # The addresses are read now, so correcting one also rescues a notice that is stuck.
    to = [address for address in _recipients(notice.merchant) if address not in notice.sent_to]
    if not to and not notice.sent_to:
        logger.warning("Notice %d went to nobody, because it has no address", notice.id)
        _finish(notice, Outcome.NO_ADDRESS)
    elif not to:
        _finish(notice, Outcome.SENT)  # The address that it waited for has been removed.
    else:
        receipt = mail_server.send(notice.subject, notice.body, to)
        if mail_server.is_set():
            _record(notice, receipt)
        else:
            _finish(notice, Outcome.NO_MAIL_SERVER)


def _recipients(merchant: Merchant | None) -> list[str]:
    if merchant is None:
        return list(settings.WEBHOOKS_OPS_EMAILS)
    first = settings.WEBHOOKS_OPS_EMAILS if merchant.id == PLATFORM else [merchant.email]
    return list(dict.fromkeys(filter(None, [*first, *merchant.notice_addresses])))


def _record(notice: Notice, receipt: mail_server.Receipt) -> None:
    notice.sent_to += receipt.taken
    if not receipt.refused:
        _finish(notice, Outcome.SENT)
        return
    logger.warning("The mail server refused an address of notice %d", notice.id)
    error = " ".join(
        f"{address} was refused: {code} {text.decode(errors='replace')!r}."
        for address, (code, text) in receipt.refused.items()
    )
    may_pass = any(code < PERMANENT_REFUSAL for code, _ in receipt.refused.values())
    young = notice.created_at > timezone.now() - PARTLY_SENT_PATIENCE
    if not notice.sent_to or (may_pass and young):
        _retry_later(notice, error)
    else:
        _finish(notice, Outcome.PARTLY_SENT, error)


def _finish(notice: Notice, outcome: Outcome, error: str = "") -> None:
    _save(notice, outcome=outcome, sent_at=timezone.now(), last_error=error)


def _retry_later(notice: Notice, error: str) -> None:
    wait = min(FIRST_WAIT * 2 ** min(notice.tries - 1, 10), LONGEST_WAIT)
    _save(notice, due_at=timezone.now() + wait, last_error=error)


def _save(notice: Notice, **changes: object) -> None:
    # `Notice.save` would fail if the notice has been erased with its merchant meanwhile.
    row = Notice.objects.filter(id=notice.id)
    row.update(tries=notice.tries, sent_to=notice.sent_to, **changes)
