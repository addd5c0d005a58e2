"""Email that survives a mail server being down: stored first, then sent until it is taken."""

import logging
import smtplib
from datetime import timedelta

from django.conf import settings
from django.core.mail import EmailMessage
from django.db.models import Q
from django.template.loader import render_to_string
from django.utils import timezone

from merchants.models import PLATFORM, Merchant
from webhooks.models import Notice

# Longer than a whole SMTP conversation may take, so that no two workers send one notice.
CLAIM = timedelta(minutes=2)
FIRST_WAIT = timedelta(seconds=5)
LONGEST_WAIT = timedelta(minutes=5)

logger = logging.getLogger(__name__)


def queue(
    key: str, merchant: Merchant | None, subject: str, template: str, **context: object
) -> None:
    """Write an email from a template, and store it."""
    api = f"{settings.WEBHOOKS_PUBLIC_URL}/v1/merchants/webhooks"
    body = render_to_string(template, {"merchant": merchant, "api": api, **context})
    store(key, merchant, subject, body)


def store(key: str, merchant: Merchant | None, subject: str, body: str) -> None:
    """Store an email for a merchant or, with none, the operators. Each `key` is sent once."""
    body = body.strip() + "\n"
    defaults = {"merchant": merchant, "subject": " ".join(subject.split()), "body": body}
    Notice.objects.get_or_create(key=key, defaults=defaults)


def send_due() -> None:
    now = timezone.now()
    # Nothing is put off for that long, so such a time was stored before the clock was put back.
    too_far_ahead = Q(due_at__gt=now + 2 * LONGEST_WAIT)
    due = Notice.objects.filter(Q(due_at__lte=now) | too_far_ahead, sent_at=None)
    for notice in due.select_related("merchant").order_by("due_at")[:500]:
        unclaimed = due.filter(id=notice.id, due_at=notice.due_at)
        if not unclaimed.update(due_at=timezone.now() + CLAIM):
            continue
        # The address is read now, so correcting it also rescues a notice that is stuck.
        to = _recipients(notice.merchant)
        notice.tries += 1
        try:
            EmailMessage(notice.subject, notice.body, to=to).send()
        except (OSError, ValueError) as error:
            away = not isinstance(error, smtplib.SMTPRecipientsRefused | ValueError)
            extra = {"mail_server_away": away}
            logger.warning(
                "Notice %d was not sent (%s)", notice.id, type(error).__name__, extra=extra
            )
            _retry_later(notice, error)
            if away:
                return  # The others would wait on it too.
        else:
            notice.sent_at = timezone.now()
            notice.save(update_fields=["sent_at", "tries"])


def _recipients(merchant: Merchant | None) -> list[str]:
    if merchant is None:
        return list(settings.WEBHOOKS_OPS_EMAILS)
    first = settings.WEBHOOKS_OPS_EMAILS if merchant.id == PLATFORM else [merchant.email]
    return list(dict.fromkeys([*first, *merchant.notice_addresses]))


def _retry_later(notice: Notice, error: Exception) -> None:
    notice.last_error = repr(error)
    notice.due_at = timezone.now() + min(FIRST_WAIT * 2 ** min(notice.tries - 1, 10), LONGEST_WAIT)
    notice.save(update_fields=["last_error", "due_at", "tries"])
