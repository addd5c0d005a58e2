"""Links that work once, and the sessions that they open.

A link's token is in the URL's fragment, which browsers never send. So it reaches no access log and
no referrer, and fetching the link, as mail scanners do, uses nothing up.

A session is not one of Django's, so nothing about it can count in admin.
"""

import re
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.crypto import salted_hmac

from merchants import api_keys, audit
from merchants.models import ApiKey, Merchant
from webhooks.contract import urls
from webhooks.contract.refusals import Invalid, NotFound
from webhooks.portal import framing
from webhooks.portal.models import Visit
from webhooks.staff import backends

LINK_MINUTES = 15
SESSION_LIFE = timedelta(hours=4)
# For this long, the page that used a link up can send it again.
SECOND_TAP = timedelta(minutes=2)
# A session that a new link has replaced still answers what its tab had already asked for.
REPLACED_SESSION_LIFE = timedelta(seconds=30)
# A visit that has expired is kept this long, so that its pages can still show the way back.
REMEMBERED_FOR = timedelta(days=1)
# Staff need this to make a link, which works only for as long as they have it.
STAFF_PERMISSION = "desk.admit_merchants"

_TOKEN = re.compile(r"whpl_[0-9a-f]{64}")


@dataclass(frozen=True)
class Link:
    url: str = field(repr=False)
    expires_at: datetime


@dataclass(frozen=True)
class Entry:
    visit: Visit
    session: str = field(repr=False)


@transaction.atomic
def invite(
    actor: audit.Actor,
    merchant: Merchant,
    key: ApiKey | None = None,
    user: str = "",
    *,
    read_only: bool = False,
    return_url: str | None = None,
) -> Link:
    """The link and its session end with `key`, or with the access of the staff who made it."""
    return_url = framing.check_return_url(return_url) if return_url else ""
    now = timezone.now()
    Visit.objects.filter(expires_at__lte=now - REMEMBERED_FOR).delete()
    token = f"whpl_{secrets.token_hex(32)}"
    is_staff = actor.kind == audit.Kind.STAFF
    visit = Visit.objects.create(
        merchant=merchant,
        key=key,
        made_by=User.objects.get(username=actor.name) if is_staff else None,
        user=user,
        read_only=read_only,
        return_url=return_url,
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
        **({"return_url": urls.without_query(return_url)} if return_url else {}),
    )
    url = f"{settings.WEBHOOKS_PUBLIC_URL}{reverse('portal:enter')}#{token}"
    return Link(url, visit.expires_at)


def token_in(link: str) -> str:
    """The link may be as a mail program left it: wrapped, in brackets or with more appended."""
    token = _TOKEN.search("".join(link.split()))
    if not token:
        raise Invalid("This link is not whole. Copy all of it, with the part after the #.")
    return token[0]


@transaction.atomic
def enter(link: str, page_id: str = "") -> Entry:
    """Use the link up. `page_id` is random text that only the page with its button holds.

    A second tap on that button makes the browser drop the answer to the first, cookie and all. So
    the session follows from the link and `page_id`, and the second tap gets the same one.
    """
    token, now = token_in(link), timezone.now()
    seed = f"{token} {page_id or secrets.token_hex(32)}"
    session = salted_hmac(__name__, seed, algorithm="sha256").hexdigest()
    digest = api_keys.digest(session)
    # One statement, so that only one of two who open it at once gets in.
    opened = (
        _current()
        .filter(link_digest=api_keys.digest(token))
        .update(link_digest=None, session_digest=digest, expires_at=now + SESSION_LIFE)
    )
    just_opened = _current().filter(expires_at__gt=now + SESSION_LIFE - SECOND_TAP)
    visit = just_opened.filter(session_digest=digest).first()
    if visit is None:
        raise NotFound(
            f"This link has been used or has expired. Each works once, within {LINK_MINUTES} "
            "minutes. Get a new one where you got this one."
        )
    if opened:
        audit.record(actor_of(visit), "portal.entered", visit.merchant_id, visit.merchant_id)
    return Entry(visit, session)


def opened_with(sessions: Mapping[str, str]) -> dict[str, Visit]:
    """The visit of each session that we still remember, under the same key."""
    names = {api_keys.digest(session): name for name, session in sessions.items()}
    found = Visit.objects.filter(session_digest__in=names).select_related("merchant")
    current = Exists(_current().filter(id=OuterRef("id")))
    found = found.annotate(is_open=current)  # type: ignore[no-redef]
    return {names[str(visit.session_digest)]: visit for visit in found}


def wind_down(replaced: Iterable[Visit]) -> None:
    end = timezone.now() + REPLACED_SESSION_LIFE
    ending = Visit.objects.filter(id__in=[visit.id for visit in replaced], expires_at__gt=end)
    ending.update(expires_at=end)


@transaction.atomic
def end_those_before(actor: audit.Actor, time: datetime) -> int:
    """End the links that were made, and the sessions that were opened, before that time."""
    links = Q(session_digest=None, expires_at__lt=time + timedelta(minutes=LINK_MINUTES))
    sessions = Q(link_digest=None, expires_at__lt=time + SESSION_LIFE)
    count, _ = Visit.objects.filter(links | sessions, expires_at__gt=timezone.now()).delete()
    if count:
        audit.record(actor, "portal.sessions_revoked", "portal", None, before=time, count=count)
    return count


def end_those_made_by(user: User, **signal: object) -> None:
    """They could have opened those links themselves, so these end along with their sessions."""
    now = timezone.now()
    Visit.objects.filter(made_by=user, expires_at__gt=now).update(expires_at=now)


def actor_of(visit: Visit) -> audit.Actor:
    return audit.Actor(audit.Kind.MERCHANT, str(visit))


def _current() -> QuerySet[Visit]:
    # No join: in an update it would move every condition into a subquery, where PostgreSQL does
    # not check them again after waiting for the row's lock.
    ended = ApiKey.objects.filter(merchant=None).exclude(
        id__in=ApiKey.objects.valid().filter(merchant=None)
    )
    allowed = User.objects.with_perm(STAFF_PERMISSION, backend=backends.PASSWORD)
    by_no_former_staff = Q(made_by=None) | Q(made_by__in=allowed.filter(is_staff=True))
    unexpired = Visit.objects.filter(expires_at__gt=timezone.now())
    return unexpired.filter(by_no_former_staff).exclude(key__in=ended)
