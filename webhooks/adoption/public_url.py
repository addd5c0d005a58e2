"""The `WEBHOOKS_PUBLIC_URL` that the database was last released under.

A restore or a fail-over keeps that URL, and staging has another. Nothing else tells them apart.
"""

from urllib.parse import urlsplit

from django import db
from django.conf import settings
from django.db import transaction

from merchants import audit
from webhooks.contract import typed_input
from webhooks.contract.refusals import Conflict
from webhooks.models import Installation

# A URL means the same with these ports as without them.
_USUAL_PORTS = {"http": ":80", "https": ":443"}


def configured() -> str:
    """Blank if it is not set, since the default follows `PORT` and names no installation."""
    return normalised(settings.WEBHOOKS_PUBLIC_URL) if settings.WEBHOOKS_PUBLIC_URL_IS_SET else ""


def normalised(typed: str) -> str:
    url = urlsplit(typed_input.unpadded(typed).rstrip("/"))
    return url._replace(
        netloc=url.netloc.lower().removesuffix(_USUAL_PORTS.get(url.scheme, ""))
    ).geturl()


def installation() -> Installation | None:
    """None in an empty database, and in one that only earlier versions have released."""
    if Installation._meta.db_table not in db.connection.introspection.table_names():
        return None
    # This runs before `migrate`, when a later column may be missing.
    return Installation.objects.only("public_url", "identity").first()


def remembered() -> str:
    found = installation()
    return found.public_url if found else ""


def check(theirs: str) -> None:
    """Refuse a database that remembers a URL other than ours."""
    if theirs and theirs != (ours := configured()):
        raise Conflict(
            f"This database belongs to {theirs}, but WEBHOOKS_PUBLIC_URL is {ours or 'not set'}. "
            "If that setting and DATABASE_URL are both right, there are two ways on. "
            "If the service has a new address, run `manage.py adopt_database --moved`. "
            "If this is a copy, as on staging, run `manage.py adopt_database --copy`, after which "
            "it reaches nobody real."
        )


def remember() -> None:
    """Call it once the database is migrated. It never replaces a URL."""
    Installation.objects.get_or_create(id=1)
    Installation.objects.filter(public_url="").update(public_url=configured())


@transaction.atomic
def move(actor: audit.Actor) -> None:
    """Replace the remembered URL, and change nothing else."""
    stored = Installation.objects.select_for_update().only("public_url").get()
    changed = audit.assign(stored, {"public_url": configured()})
    stored.save()
    audit.record(actor, "database.moved", "database", None, **changed)
