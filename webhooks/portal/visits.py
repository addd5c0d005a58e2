"""Links that work once, and the sessions that they open.

A link's token is in the URL's fragment, which browsers never send. So it reaches no access log and
no referrer, and fetching the link, as mail scanners do, uses nothing up.

A session is not one of Django's, so nothing about it can count in admin.
"""

import re
import secrets
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.urls import reverse
from django.utils import timezone

from merchants import api_keys, audit
from merchants.models import ApiKey, Merchant
from webhooks.contract.refusals import Invalid, NotFound
from webhooks.portal.models import Visit

LINK_MINUTES = 15
SESSION_LIFE = timedelta(hours=4)

_TOKEN = re.compile(r"whpl_[0-9a-f]{64}")


@dataclass(frozen=True)
class Link:
    url: str = field(repr=False)
    expires_at: datetime


@transaction.atomic
def invite(
    actor: audit.Actor,
    merchant: Merchant,
    key: ApiKey | None = None,
    user: str = "",
    *,
    read_only: bool = False,
) -> Link:
    """The link and its session end when `key` is revoked or expires."""
    now = timezone.now()
    Visit.objects.filter(expires_at__lte=now).delete()
    token = f"whpl_{secrets.token_hex(32)}"
    visit = Visit.objects.create(
        merchant=merchant,
        key=key,
        user=user,
        read_only=read_only,
        link_digest=api_keys.digest(token),
        expires_at=now + timedelta(minutes=LINK_MINUTES),
    )
    audit.record(
        actor,
        "portal.invited",
        merchant.id,
        merchant.id,
        visit=str(visit),
        **({"read_only": True} if read_only else {}),
    )
    url = f"{settings.WEBHOOKS_PUBLIC_URL}{reverse('portal:enter')}#{token}"
    return Link(url, visit.expires_at)


@transaction.atomic
def enter(link: str) -> str:
    """Use the link up, and return its session's token."""
    token = _TOKEN.search("".join(link.split()))
    if not token:
        raise Invalid("This link is not whole. Copy all of it, with the part after the #.")
    session = secrets.token_hex(32)
    # One statement, so that only one of two who open it at once gets in.
    opened = (
        _current()
        .filter(link_digest=api_keys.digest(token[0]))
        .update(
            link_digest=None,
            session_digest=api_keys.digest(session),
            expires_at=timezone.now() + SESSION_LIFE,
        )
    )
    if not opened:
        raise NotFound(
            f"This link has been used or has expired. Each works once, within {LINK_MINUTES} "
            "minutes. Get a new one where you got this one."
        )
    visit = Visit.objects.get(session_digest=api_keys.digest(session))
    audit.record(actor_of(visit), "portal.entered", visit.merchant_id, visit.merchant_id)
    return session


def recognise(session: str) -> Visit | None:
    visits = _current().select_related("merchant")
    return visits.filter(session_digest=api_keys.digest(session)).first()


@transaction.atomic
def end_those_before(actor: audit.Actor, time: datetime) -> int:
    """End the links that were made, and the sessions that were opened, before that time."""
    links = Q(session_digest=None, expires_at__lt=time + timedelta(minutes=LINK_MINUTES))
    sessions = Q(link_digest=None, expires_at__lt=time + SESSION_LIFE)
    count, _ = Visit.objects.filter(links | sessions, expires_at__gt=timezone.now()).delete()
    if count:
        audit.record(actor, "portal.sessions_revoked", "portal", None, before=time, count=count)
    return count


def actor_of(visit: Visit) -> audit.Actor:
    return audit.Actor(audit.Kind.MERCHANT, str(visit))


def _current() -> QuerySet[Visit]:
    # No join: in an update it would move every condition into a subquery, where PostgreSQL does
    # not check them again after waiting for the row's lock.
    ended = ApiKey.objects.filter(merchant=None).exclude(
        id__in=ApiKey.objects.valid().filter(merchant=None)
    )
    return Visit.objects.filter(expires_at__gt=timezone.now()).exclude(key__in=ended)
