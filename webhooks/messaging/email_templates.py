"""Writing an email from our template, or from the one that the operator has put in its place.

A notice can be the only word that a merchant gets of lost payments. So whatever goes wrong with
the operator's template, the email is still written, from ours.
"""

import logging
from collections.abc import Mapping
from contextlib import nullcontext
from importlib.resources import files
from pathlib import Path, PurePath
from typing import NamedTuple

from django.conf import settings
from django.db import connection, transaction
from django.template import Context, Engine
from django.template.loader import render_to_string

from merchants.models import Merchant
from webhooks.brand import identity

# Our templates that are only included by others, and so are no email to replace.
_PARTS = {"endpoint_errors", "footer", "recover", "version_changes"}
# What Django writes for a variable that does not exist, with the name in place of the %s.
_UNKNOWN = "\0%s\0"

logger = logging.getLogger(__name__)


class Email(NamedTuple):
    subject: str
    body: str


def write(template: str, subject: str, merchant: Merchant | None, **facts: object) -> Email:
    """`template` and `subject` are ours. With no `merchant`, the email is for the operators."""
    context = {
        "subject": subject,
        "merchant": merchant,
        "brand": settings.WEBHOOKS_BRAND_NAME,
        "dashboard": identity.dashboard_url(merchant.id) if merchant else "",
        "site": settings.WEBHOOKS_PUBLIC_URL,
        "api": f"{settings.WEBHOOKS_PUBLIC_URL}/v1/merchants/webhooks",
        **facts,
    }
    name = PurePath(template).stem
    subject = _replacement(f"{name}.subject.txt", context) or subject
    body = _replacement(f"{name}.txt", context) or _ours(template, context)
    return Email(" ".join(subject.split()), body.strip() + "\n")


def log_faults(folder: Path) -> None:
    """Say at start what is wrong in the operator's folder. It is no reason to stop payments."""
    ours = (files("webhooks") / "templates/webhooks/email").iterdir()
    emails = {each.name.removesuffix(".txt") for each in ours} - _PARTS
    known = {f"{name}{suffix}" for name in emails for suffix in (".txt", ".subject.txt")}
    for file in sorted(folder.glob("[!_.]*")):
        if file.name not in known:
            names = ", ".join(f"{name}.txt" for name in sorted(emails))
            logger.error("The email template %s is none of these: %s", file.name, names)
            continue
        try:
            _engine(folder).get_template(file.name)
        except Exception as error:
            _log_unusable(file.name, f"{type(error).__name__}: {error}")


def _ours(template: str, context: Mapping[str, object]) -> str:
    parts = (template, "webhooks/email/footer.txt")
    return "\n\n".join(render_to_string(part, context).strip() for part in parts)


def _replacement(name: str, context: dict[str, object]) -> str | None:
    folder = settings.WEBHOOKS_EMAIL_TEMPLATES
    try:
        if not (folder and (folder / name).exists()):
            return None
        # A query that the template makes must not spoil the caller's transaction if it fails.
        with transaction.atomic() if connection.in_atomic_block else nullcontext():
            text = _engine(folder).get_template(name).render(Context(context, autoescape=False))
    except Exception as error:
        fault = f"{type(error).__name__}: {error}"
    else:
        _, *unknown = text.split("\0")
        if text.strip() and not unknown:
            return text
        fault = f"it has no variable {unknown[0]}" if unknown else "it is empty"
    _log_unusable(name, fault)
    return None


def _log_unusable(name: str, fault: str) -> None:
    logger.error("The email template %s cannot be used, so our own text is sent: %s", name, fault)


def _engine(folder: Path) -> Engine:
    """A new one each time, so that a template that is mended counts with no restart."""
    return Engine(
        dirs=[str(folder)],
        app_dirs=True,
        file_charset="utf-8-sig",
        string_if_invalid=_UNKNOWN,
        libraries={"humanize": "django.contrib.humanize.templatetags.humanize"},
    )
